"""How the transcript and the terminal tell of a prune, a compaction and a learned window."""

from keel.conversation.entries import Compaction, CompactionReason, ContextWindowLearned, Prune

_REASONS: dict[CompactionReason, str] = {
    "window": "the window was nearly full",
    "overflow": "the provider refused the request as too long",
    "price": "a shorter history costs less",
    "user": "you asked for it",
}


def describe_history_entry(entry: Prune | Compaction | ContextWindowLearned) -> str:
    match entry:
        case Prune():
            return f"Pruned old output ({entry.reason}): about {entry.freed:,} tokens freed"
        case Compaction():
            return f"Compacted, since {_REASONS[entry.reason]}"
        case ContextWindowLearned():
            return f"Window learned: {entry.model} is now held to {entry.tokens:,} tokens"

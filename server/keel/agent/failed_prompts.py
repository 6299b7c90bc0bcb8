"""Finds a prompt that got no reply, so that sending it again replaces it."""

from msgspec.structs import replace

from keel.agent.definitions.agents import ASK, BUILD, PLAN
from keel.conversation.entries import Compaction, Entry, Prompt, Reminder, Reply, Rewind

_MODE_REMINDERS = (ASK.name, BUILD.name, PLAN.name)


def unanswered_prompt(branch: list[Entry]) -> Prompt | None:
    """Return the last prompt if it began a turn and nothing worth keeping has come of it."""
    for entry in reversed(branch):
        if isinstance(entry, Prompt):
            return None if entry.steering else entry
        if isinstance(entry, Compaction) or (isinstance(entry, Reply) and entry.is_completed_step):
            return None
    return None


def entries_that_replace(prompt: Prompt, branch: list[Entry]) -> list[Entry]:
    """Rewind to before the prompt, and repeat the reminders that would not be made again."""
    earlier = [entry for entry in branch if entry.position < prompt.position]
    later = (entry for entry in branch[len(earlier) :] if isinstance(entry, Reminder))
    kept = [replace(reminder) for reminder in later if reminder.kind not in _MODE_REMINDERS]
    return [Rewind(earlier[-1].position if earlier else -1, "retry"), *kept]

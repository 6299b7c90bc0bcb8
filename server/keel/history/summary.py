"""The two forms of the request for a summary."""

from dataclasses import replace

from keel.conversation.entries import Compaction, Prompt, Reply, ToolResult
from keel.conversation.model_request import ModelRequest, UserMessage
from keel.conversation.parts import Text
from keel.conversation.text import BYTES_PER_TOKEN, estimate_tokens, truncate_middle
from keel.history.budget import TokenBudget
from keel.history.cut_point import CutPoint
from keel.history.plain_text import entry_text
from keel.history.visible import VisibleEntry
from keel.prompt_files import PromptFile

_prompt = PromptFile("compaction")

# The characters kept of each tool output and of each message, tried in turn until all fits.
_CUTS = ((2000, 40_000), (500, 8000), (100, 2000))


def summary_instruction(budget: TokenBudget, focus: str, has_previous: bool) -> str:
    blocks = [_prompt("instruction", words=min(900, budget.summary // 2))]
    blocks += [_prompt("update-previous")] * has_previous
    blocks += [_prompt("focus", focus=focus)] * bool(focus)
    return "\n\n".join(blocks)


def cached_summary_request(request: ModelRequest, asked: str) -> ModelRequest:
    """The step's own request with one more block, so that all before it is read from the cache."""
    *earlier, last = request.messages
    if isinstance(last, UserMessage):
        return replace(
            request, messages=[*earlier, replace(last, parts=(*last.parts, Text(asked)))]
        )
    return replace(request, messages=[*request.messages, UserMessage(parts=(Text(asked),))])


def standalone_summary_request(
    cut: CutPoint, asked: str, tokens: int, cache_key: str
) -> ModelRequest:
    """The segment as one text without media or tools, shrunk until all is within `tokens`."""
    segment, quarter = cut.summarized, tokens * BYTES_PER_TOKEN // 4
    summaries = (held.entry.summary for held in segment if isinstance(held.entry, Compaction))
    previous = [_prompt("previous", text=truncate_middle(text, quarter, "…")) for text in summaries]
    if running := "\n\n".join(entry_text(held.entry) for held in cut.running_prompts):
        previous.append(_prompt("running", text=truncate_middle(running, quarter // 2, "…")))
    room = tokens - sum(map(estimate_tokens, [_prompt("system"), asked, *previous])) - 50
    for output, message in _CUTS:
        text = "\n\n".join(filter(None, (_flattened(held, output, message) for held in segment)))
        if estimate_tokens(text) <= room:
            break
    else:
        characters = len(text) * max(room, 100) // estimate_tokens(text)
        text = truncate_middle(
            text, min(characters, max(room, 100) * BYTES_PER_TOKEN), _prompt("left-out")
        )
    parts = (*previous, _prompt("conversation", text=text), asked)
    only = UserMessage(parts=tuple(map(Text, parts)))
    return ModelRequest(_prompt("system"), (), [only], cache_key, cache="none")


def _flattened(held: VisibleEntry, output: int, message: int) -> str | None:
    match entry := held.entry:
        case Prompt():
            return _prompt("user", text=truncate_middle(entry_text(entry), message, "…"))
        case Reply():
            return _prompt("agent", text=truncate_middle(entry_text(entry, output), message, "…"))
        case ToolResult() if not held.cleared:
            return _prompt("result", text=truncate_middle(entry.text, output, "…"))
    return None

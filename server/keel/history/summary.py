"""Builds the request for a summary, either on top of the cached request or on its own."""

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

# These limits on the characters of each tool output and message are tried in turn until all fits.
_TRUNCATION_LIMITS = ((2000, 40_000), (500, 8000), (100, 2000))


def summary_instruction(budget: TokenBudget, focus: str, has_previous: bool) -> str:
    blocks = [_prompt("instruction", words=min(900, budget.summary // 2))]
    if has_previous:
        blocks.append(_prompt("update-previous"))
    if focus:
        blocks.append(_prompt("focus", focus=focus))
    return "\n\n".join(blocks)


def cached_summary_request(request: ModelRequest, instruction: str) -> ModelRequest:
    """Append the instruction to the step's request, so that the rest is read from the cache."""
    *earlier, last = request.messages
    if isinstance(last, UserMessage):
        last = replace(last, parts=(*last.parts, Text(instruction)))
        return replace(request, messages=[*earlier, last])
    return replace(request, messages=[*request.messages, UserMessage(parts=(Text(instruction),))])


def standalone_summary_request(
    cut: CutPoint, instruction: str, tokens: int, cache_key: str
) -> ModelRequest:
    """Send the entries as one text without media or tools, shortened to fit within `tokens`."""
    segment, quarter = cut.summarized, tokens * BYTES_PER_TOKEN // 4
    summaries = (item.entry.summary for item in segment if isinstance(item.entry, Compaction))
    previous = [_prompt("previous", text=truncate_middle(text, quarter, "…")) for text in summaries]
    if running := "\n\n".join(entry_text(item.entry) for item in cut.running_prompts):
        previous.append(_prompt("running", text=truncate_middle(running, quarter // 2, "…")))
    available = tokens - sum(map(estimate_tokens, [_prompt("system"), instruction, *previous])) - 50
    for output_chars, message_chars in _TRUNCATION_LIMITS:
        text = "\n\n".join(
            filter(None, (_render_entry(item, output_chars, message_chars) for item in segment))
        )
        if estimate_tokens(text) <= available:
            break
    else:
        available = max(available, 100)
        characters = min(
            len(text) * available // estimate_tokens(text), available * BYTES_PER_TOKEN
        )
        text = truncate_middle(text, characters, _prompt("left-out"))
    parts = (*previous, _prompt("conversation", text=text), instruction)
    user_message = UserMessage(parts=tuple(map(Text, parts)))
    return ModelRequest(_prompt("system"), (), [user_message], cache_key, cache="none")


def _render_entry(item: VisibleEntry, output_chars: int, message_chars: int) -> str | None:
    match entry := item.entry:
        case Prompt():
            return _prompt("user", text=truncate_middle(entry_text(entry), message_chars, "…"))
        case Reply():
            return _prompt(
                "agent", text=truncate_middle(entry_text(entry, output_chars), message_chars, "…")
            )
        case ToolResult() if not item.cleared:
            return _prompt("result", text=truncate_middle(entry.text, output_chars, "…"))
    return None

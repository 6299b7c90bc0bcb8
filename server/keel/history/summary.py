"""The two forms of the request for a summary."""

from dataclasses import replace

from keel.conversation.entries import Compaction, Prompt, Reply, ToolResult
from keel.conversation.parts import Text
from keel.conversation.request import Request, UserMessage
from keel.conversation.text import BYTES_PER_TOKEN, estimate_tokens, middle_cut
from keel.history.budget import Budget
from keel.history.cut import Cut
from keel.history.readable import words_of
from keel.history.view import Held
from keel.wording import Wording

_say = Wording("compaction")

# The characters kept of each tool output and of each message, tried in turn until all fits.
_CUTS = ((2000, 40_000), (500, 8000), (100, 2000))


def instruction(budget: Budget, focus: str, has_previous: bool) -> str:
    blocks = [_say("instruction", words=min(900, budget.summary // 2))]
    blocks += [_say("update-previous")] * has_previous
    blocks += [_say("focus", focus=focus)] * bool(focus)
    return "\n\n".join(blocks)


def warm_request(request: Request, asked: str) -> Request:
    """The step's own request with one more block, so that all before it is read from the cache."""
    *earlier, last = request.messages
    if isinstance(last, UserMessage):
        return replace(
            request, messages=[*earlier, replace(last, parts=(*last.parts, Text(asked)))]
        )
    return replace(request, messages=[*request.messages, UserMessage(parts=(Text(asked),))])


def flat_request(cut: Cut, asked: str, tokens: int, cache_key: str) -> Request:
    """The segment as one text without media or tools, shrunk until all is within `tokens`."""
    segment, quarter = cut.segment, tokens * BYTES_PER_TOKEN // 4
    summaries = (held.entry.summary for held in segment if isinstance(held.entry, Compaction))
    previous = [_say("previous", text=middle_cut(text, quarter, "…")) for text in summaries]
    if running := "\n\n".join(words_of(held.entry) for held in cut.running):
        previous.append(_say("running", text=middle_cut(running, quarter // 2, "…")))
    room = tokens - sum(map(estimate_tokens, [_say("system"), asked, *previous])) - 50
    for output, message in _CUTS:
        text = "\n\n".join(filter(None, (_flattened(held, output, message) for held in segment)))
        if estimate_tokens(text) <= room:
            break
    else:
        characters = len(text) * max(room, 100) // estimate_tokens(text)
        text = middle_cut(text, min(characters, max(room, 100) * BYTES_PER_TOKEN), _say("left-out"))
    parts = (*previous, _say("conversation", text=text), asked)
    only = UserMessage(parts=tuple(map(Text, parts)))
    return Request(_say("system"), (), [only], cache_key, cache="none")


def _flattened(held: Held, output: int, message: int) -> str | None:
    match entry := held.entry:
        case Prompt():
            return _say("user", text=middle_cut(words_of(entry), message, "…"))
        case Reply():
            return _say("agent", text=middle_cut(words_of(entry, output), message, "…"))
        case ToolResult() if not held.cleared:
            return _say("result", text=middle_cut(entry.text, output, "…"))
    return None

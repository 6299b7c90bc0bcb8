"""The prefix law: a request begins with the one whose reply it replays."""

from dataclasses import dataclass
from itertools import zip_longest

from tests.support.model.recorded import RecordedRequest
from tests.support.model.replies import Reply


@dataclass(eq=False)
class Exchange:
    number: int
    request: RecordedRequest
    reply: Reply
    finished: bool = False


class PrefixLaw:
    def __init__(self):
        self.exchanges = []
        self._breaks = set()

    def find_violation(self, seen):
        """Describes how `seen` breaks the law. A retry does not break it a second time."""
        earlier = self._predecessor(seen)
        if earlier is None or _begins_with(seen, earlier.request):
            return None
        key = (earlier, *seen.prompt[: len(earlier.request.prompt)])
        if key in self._breaks:
            return None
        self._breaks.add(key)
        return f"does not begin with request {earlier.number}: {_difference(earlier.request, seen)}"

    def _predecessor(self, seen):
        for ordinal, turn in reversed(list(enumerate(seen.turns))):
            source = self._source(seen, turn, ordinal)
            if source and source.finished and source.request.prompt[0] == seen.prompt[0]:
                return source
        return None

    def _source(self, seen, turn, ordinal):
        """Returns the exchange that an assistant turn most likely came from."""
        peers = [exchange for exchange in self.exchanges if len(exchange.request.turns) == ordinal]
        candidates = [
            exchange
            for exchange in self.exchanges
            if _replays(turn, exchange.reply, exchange in peers)
        ]
        # A turn that nobody wrote stands in for an empty reply, or for what is left of a cut one.
        candidates = candidates or [
            exchange
            for exchange in peers
            if not exchange.finished or exchange.reply.stop or not _text(exchange.reply)
        ]
        position = next(i for i, message in enumerate(seen.messages) if message is turn)
        asked = seen.messages[:position]

        # Scripts repeat themselves, so the same words may have been said in several sessions.
        def likelihood(exchange):
            in_place = exchange in peers
            fits = in_place and _begins_with(seen, exchange.request)
            same_question = _opening(exchange.request.messages) == _opening(asked)
            return fits, in_place, same_question, exchange.number

        return max(candidates, key=likelihood, default=None)


def _replays(turn, reply, in_place):
    calls = turn.of("call")
    if {call.id for call in calls} & {call.id for call in reply.calls}:
        return True
    same_text = _squeezed(piece.text for piece in turn.of("text")) == _text(reply)
    same_calls = [call.name for call in calls] == [call.name for call in reply.calls]
    # A client may give calls new ids; then only their place tells them apart.
    return same_text and same_calls and (in_place or not calls)


def _text(reply):
    return _squeezed(block for block in reply.blocks if isinstance(block, str))


def _squeezed(texts):
    return "".join("".join(texts).split())


def _opening(messages):
    return [message.text for message in messages[:1]]


def _begins_with(seen, earlier):
    return seen.prompt[: len(earlier.prompt)] == earlier.prompt


def _difference(earlier, later):
    pairs = zip_longest(earlier.prompt, later.prompt, fillvalue=("", ""))
    (label, old), (_, new) = next(pair for pair in pairs if pair[0] != pair[1])
    at = next((i for i, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0)
    near = slice(max(at - 60, 0), at + 140)
    return f"they differ in {label}, at character {at}\n  was: {old[near]}\n  now: {new[near]}"

"""A request as the model sees it, in no wire's format."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")


@dataclass(frozen=True)
class Piece:
    kind: str
    """text, media, call, result or reasoning."""
    text: str = ""
    id: str = ""
    """A call's id, the id that a result answers, or the signature of reasoning."""
    name: str = ""


@dataclass
class Message:
    """A run of the wire's items that share a role. Tool results count as the user's."""

    role: str
    pieces: list = field(default_factory=list)
    items: list = field(default_factory=list, repr=False)

    @property
    def text(self):
        return "\n".join(piece.text for piece in self.of("text", "result"))

    def of(self, *kinds):
        return [piece for piece in self.pieces if piece.kind in kinds]


@dataclass(eq=False)
class RecordedRequest:
    wire: str
    raw: bytes = field(repr=False)
    body: dict = field(repr=False)
    headers: dict = field(repr=False)
    """Header names are in lower case."""
    system: str = field(default="", repr=False)
    tools: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    preamble: list = field(default_factory=list, repr=False)
    """The system prompt, as the wire's own blocks or items."""

    @property
    def text(self):
        """Everything that the model can read."""
        tools = [serial(tool) for tool in self.body.get("tools", [])]
        pieces = [piece.text for message in self.messages for piece in message.pieces]
        return "\n".join([*tools, self.system, *pieces])

    @property
    def latest(self):
        """The text after the model's own last message."""
        return "\n".join(message.text for message in self._news())

    @property
    def results(self):
        """The tool results after the model's own last message."""
        return [piece.text for message in self._news() for piece in message.of("result")]

    @property
    def reasoning(self):
        """The text of each signed reasoning block that is replayed."""
        return [piece.text for message in self.messages for piece in message.of("reasoning")]

    @property
    def turns(self):
        return [message for message in self.messages if message.role == "assistant"]

    @property
    def tokens(self):
        return len(self.raw) // 4

    @cached_property
    def prompt(self):
        """All that the prefix law covers, in order, as (label, serialisation) pairs."""
        items = [item for message in self.messages for item in message.items]
        return [
            ("model", self.body["model"]),
            ("tools", serial(self.body.get("tools", []))),
            ("system", serial(self.preamble)),
            *((f"item {index}", serial(item)) for index, item in enumerate(items)),
        ]

    @cached_property
    def bindings(self):
        """For each message and the reply, a hash of everything before it except reasoning."""
        head = [self.wire, self.body.get("tools", []), self.preamble]
        digest = hashlib.sha256(serial(head).encode())
        bindings = [digest.hexdigest()]
        for message in self.messages:
            for item in message.items:
                if item.get("type") != "reasoning":
                    digest.update(serial(_without_thinking(item)).encode())
            bindings.append(digest.hexdigest())
        return bindings

    def signature(self, text="", position=-1):
        """Signs reasoning in the message at `position`, by default in the reply."""
        return hashlib.sha256((self.bindings[position] + text).encode()).hexdigest()

    def add(self, role, item, pieces):
        if not self.messages or self.messages[-1].role != role:
            self.messages.append(Message(role))
        self.messages[-1].items.append(item)
        self.messages[-1].pieces.extend(pieces)

    def _news(self):
        roles = [message.role for message in self.messages]
        count = roles[::-1].index("assistant") if "assistant" in roles else len(roles)
        return self.messages[len(roles) - count :]


def serial(value):
    """Returns JSON with its keys in their original order, and without cache marks."""
    return json.dumps(_unmarked(value), ensure_ascii=False, separators=(",", ":"))


def _unmarked(value):
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: item for key, item in value.items() if key not in _CACHE_MARKS}
    # A string is short for one text block, and has to be spelled out to carry a mark.
    if isinstance(kept.get("content"), str):
        kept["content"] = [{"type": "text", "text": kept["content"]}]
    # Arguments and schemas are left alone: there, a key that is named like a mark is data.
    return kept | {key: _unmarked(kept[key]) for key in ("content", "output") if key in kept}


def _without_thinking(item):
    if not isinstance(item.get("content"), list):
        return item
    return item | {"content": [block for block in item["content"] if block["type"] != "thinking"]}

"""What a script is made of. A block is a `str`, a `Think` or a `Call`."""

import json
import threading
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Think:
    text: str


class Call:
    """A tool call. `_id` fixes its id, and `_raw` its argument text, which need not be JSON."""

    def __init__(self, name, /, *, _id=None, _raw=None, **arguments):
        self.name = name
        self.id = _id
        self.arguments = json.dumps(arguments, ensure_ascii=False) if _raw is None else _raw

    def __repr__(self):
        return f"Call({self.name!r}, {self.arguments})"


@dataclass(frozen=True)
class Usage:
    """Tokens. `fresh` is the input that the cache neither read nor wrote."""

    fresh: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass
class Reply:
    blocks: list = field(default_factory=list)
    stop: str | None = None
    """Either "length" or "refusal"; None for the ordinary end."""
    usage: object = "measured"
    """One of "measured", "zeros", None for no report, or anything with the fields of `Usage`."""
    chunk: int = 16
    """Characters in each delta."""

    def __post_init__(self):
        if not isinstance(self.blocks, list):
            self.blocks = [self.blocks]

    @property
    def calls(self):
        return [block for block in self.blocks if isinstance(block, Call)]

    def deltas(self, text):
        return [text[start : start + self.chunk] for start in range(0, len(text), self.chunk)]


class Cut(Reply):
    """Sends the blocks, then ends the stream cleanly but without the closing events."""


class Drop(Reply):
    """Sends the blocks, then closes the socket."""


@dataclass
class StreamError(Reply):
    """Sends the blocks, then an error event. By default it says that the server is overloaded."""

    message: str = "Overloaded"
    code: str | None = None


@dataclass
class Hang(Reply):
    """Sends the blocks, then waits until the client leaves or `release` lets the reply finish."""

    reached: threading.Event = field(default_factory=threading.Event, repr=False)
    released: threading.Event = field(default_factory=threading.Event, repr=False)

    def release(self):
        self.released.set()


@dataclass
class Fail:
    """An HTTP error in the wire's own shape."""

    status: int
    message: str
    code: str | None = None
    headers: dict | None = None


@dataclass
class Raw:
    """Sends exactly this body: an event stream if it looks like one, else JSON."""

    status: int
    body: str | bytes
    headers: dict | None = None

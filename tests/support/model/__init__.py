"""A scripted model on a loopback server: the only thing that the tests fake.

    model.script([Think("Look first."), Call("read", filePath="a.py")], "It prints 1.")
    ...
    assert "print(1)" in model.requests[-1].results[0]

It refuses what the real APIs refuse, and holds every request to the prefix law.
"""

from tests.support.model.recorded import RecordedRequest
from tests.support.model.replies import (
    Call,
    Cut,
    Drop,
    Fail,
    Hang,
    Raw,
    Reply,
    StreamError,
    Think,
    Usage,
)
from tests.support.model.scripted import MODELS, WIRES, ScriptedModel

__all__ = [
    "MODELS",
    "WIRES",
    "Call",
    "Cut",
    "Drop",
    "Fail",
    "Hang",
    "Raw",
    "RecordedRequest",
    "Reply",
    "ScriptedModel",
    "StreamError",
    "Think",
    "Usage",
]

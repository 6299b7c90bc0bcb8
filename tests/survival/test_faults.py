"""Every way in which a provider can fail, at every point of a reply."""

import json
import random

import pytest

from keel.conversation.entries import ToolResult
from keel.providers.retry import MAX_ATTEMPTS, retry_delay
from tests.support.model import Call, Fail, Raw, Reply, Think, chat, messages, responses
from tests.support.model.server import Connection
from tests.survival.sizes import SEED, size

STALL_MILLISECONDS = 100
NONSENSE = ["{", "[]", "null", '"text"', "[" * 5000, "\0"]


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    def bounded_but_instant(error, attempt):
        return None if retry_delay(error, attempt) is None else 0

    monkeypatch.setattr("keel.agent.steps.model_call.retry_delay", bounded_but_instant)


class Saboteur:
    """Lets the scripted model write its next reply, and breaks that on its way out."""

    def __init__(self, monkeypatch):
        self.fault, self.point, self.count = None, 0, None
        send, end, buffered = Connection.send_events, Connection.end_stream, []

        def send_events(connection, events):
            buffered.extend(events) if self.fault else send(connection, events)

        def end_stream(connection):
            if fault := self.fault:
                events, self.fault, self.count = buffered.copy(), None, len(buffered)
                buffered.clear()
                send(connection, events[: self.point])
                if (more := fault(connection, events[self.point :])) is None:
                    connection.close_connection = True
                    return
                send(connection, more)
            end(connection)

        monkeypatch.setattr(Connection, "send_events", send_events)
        monkeypatch.setattr(Connection, "end_stream", end_stream)


def faults(wire, chance):
    """Each fault gives the data that replaces the rest of a reply, or None to close the socket."""
    error = {"chat": chat, "messages": messages, "responses": responses}[wire].stream_error

    def torn(connection, rest):
        return [rest[0][: chance.randrange(1, len(rest[0]) - 2)]]

    def malformed(connection, rest):
        name = rest[0].partition("data: ")[0]
        return [f"{name}data: {chance.choice(NONSENSE)}\n\n", *rest[1:]]

    def stall(connection, rest):
        connection.rfile.read(1)  # Until the client leaves.

    return {
        "dropped": lambda connection, rest: None,
        "cut": lambda connection, rest: [],
        "torn": torn,
        "error": lambda connection, rest: [error("Overloaded", None)],
        "malformed": malformed,
        "stall": stall,
    }


def reply(mark):
    calls = [Call("bash", command=f"echo {mark}-{letter} >> ran") for letter in "ab"]
    return Reply([Think(f"Thought of {mark}."), f"Text of {mark}.", *calls], chunk=size(24, 6))


@pytest.mark.parametrize("kind", ["dropped", "cut", "torn", "error", "malformed", "stall"])
async def test_a_reply_that_breaks_anywhere_is_used_whole_or_not_at_all(
    open_harness, model, wire, configure, project, monkeypatch, kind
):
    chance, saboteur, ran = random.Random(SEED), Saboteur(monkeypatch), project / "ran"
    fault = faults(wire, chance)[kind]
    if kind == "stall":
        options = {"options": {"chunkTimeout": STALL_MILLISECONDS}}
        local = model.settings["provider"]["local"]
        local = local | {"options": local["options"] | options["options"]}
        configure(provider={"anthropic": options, "openai": options, "local": local})
    model.allow_new_prefix(None)  # Each point has a session of its own.
    harness, retried = open_harness(), 0

    def answer(seen):
        return "Done." if seen.results else reply("broken" if saboteur.fault else "whole")

    model.default_reply = answer
    step = size(5, 1) if kind == "stall" else 1
    while saboteur.count is None or saboteur.point < saboteur.count:
        ran.unlink(missing_ok=True)
        harness.session_id, saboteur.fault, first = None, fault, len(model.requests)
        await harness.run_turn()
        where = f"after {saboteur.point} of {saboteur.count} events"
        kept, lost = ("whole", "broken") if "whole" in ran.read_text() else ("broken", "whole")
        assert ran.read_text().split() == [f"{kept}-a", f"{kept}-b"], where
        assert len(await harness.entries(ToolResult)) == 2, where
        assert f"Text of {kept}." in model.requests[-1].text, where
        assert lost not in model.requests[-1].raw.decode().partition("Go on.")[2], where
        if kept == "whole":
            retried += 1
            assert model.requests[first].raw == model.requests[first + 1].raw, where
        else:  # Only once the provider has said that the reply is over, or a ping was lost.
            is_ping = (wire, kind, saboteur.point) == ("messages", "malformed", 1)
            assert saboteur.point >= saboteur.count - 2 or is_ping, where
        saboteur.point += step
    assert retried


@pytest.mark.parametrize(
    ("failure", "is_passing"),
    [
        *((Fail(status, "No luck."), True) for status in (408, 429, 500, 502, 503, 504, 529)),
        *((Fail(status, "No luck."), False) for status in (400, 401, 403, 404, 422)),
        (Raw(502, "<html>No luck.</html>", {"content-type": "text/html"}), True),
        (Raw(500, b"\xff\xfe\0"), True),
        (Raw(500, json.dumps({"error": [None]})), True),
        (Raw(200, ""), None),
        (Raw(200, "<html>Sign in</html>", {"content-type": "text/html"}), None),
    ],
)
async def test_an_http_error_after_a_call_neither_repeats_nor_loses_it(
    harness, model, wire, project, failure, is_passing
):
    model.script(reply("once"))
    model.default_reply = failure
    message = await harness.run_failing_turn()
    assert any(name in message.lower() for name in ("anthropic", "openai", "local"))
    assert "Error(" not in message
    if is_passing is not None:
        assert len(model.requests) == 1 + (MAX_ATTEMPTS if is_passing else 1)
    model.script("Back.")
    await harness.run_turn()
    assert len(model.requests[-1].results) == 2
    assert (project / "ran").read_text().split() == ["once-a", "once-b"]

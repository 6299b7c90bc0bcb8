"""Notices a model that makes the same call over and over."""

from collections.abc import Iterator
from itertools import takewhile

from keel.agent.definitions.agents import Agent
from keel.agent.session import Session
from keel.conversation.entries import Entry, Prompt, Reply, ToolResult
from keel.conversation.errors import KeelError
from keel.conversation.parts import ToolCall, parse_arguments
from keel.conversation.text import well_formed
from keel.permissions.questions import Question
from keel.wording import Wording

_say = Wording("calls")

GO_ON, STOP = "Go on", "Stop"
_TIMES = 3


async def check_repeats(session: Session, agent: Agent, call: ToolCall) -> None:
    """Asks at every third of a run of equal calls. Without a yes, it ends the turn."""
    meaning = _meaning(call)
    run = takewhile(lambda each: _meaning(each) == meaning, _back_from(call, session.log.branch))
    if (times := len(list(run))) % _TIMES:
        return
    rules = session.project.permissions.under(agent.name)
    if (action := rules.decide("doom_loop", call.name.lower(), "ask")) == "allow":
        return
    found = well_formed(f"The model made the same {call.name} call {times} times running.")
    question = Question("loop", f"{found} Go on?", call.arguments, (GO_ON, STOP), session.id)
    answer = await session.workspace.editor.ask(question) if action == "ask" else None
    if answer and answer.choice == GO_ON:
        return
    note = answer.note if answer else ""
    text = _say("repeated-with-note", note=note) if note else _say("repeated")
    session.log.append(ToolResult(call.id, "refused", well_formed(text)))
    raise KeelError(f"{found} The turn was stopped; tell it what to try instead.")


def _back_from(call: ToolCall, branch: list[Entry]) -> Iterator[ToolCall]:
    """That call and those before it, as far as the last prompt."""
    is_reached = False
    for entry in takewhile(lambda entry: not isinstance(entry, Prompt), reversed(branch)):
        for each in reversed(entry.calls if isinstance(entry, Reply) else []):
            if is_reached := is_reached or each.id == call.id:
                yield each


def _meaning(call: ToolCall) -> tuple[str, object]:
    """Spacing and the order of the arguments make no difference."""
    try:
        return call.name.lower(), parse_arguments(call.arguments)
    except ValueError:
        return call.name.lower(), call.arguments

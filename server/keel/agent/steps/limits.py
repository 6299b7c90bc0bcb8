"""Ends a turn that reaches the session's spending cap or the agent's step limit."""

from collections.abc import Callable
from itertools import takewhile

from keel.agent.definitions.agents import Agent
from keel.agent.session_state import SessionState
from keel.agent.steps.step import Step
from keel.conversation.entries import Prompt, Reminder, Reply, SpendingAllowed, ToolResult
from keel.conversation.errors import KeelError
from keel.conversation.requests import SpendingRequest, confirm, yes_or_no
from keel.prompt_files import PromptFile
from keel.store.log import SessionLog

_prompt = PromptFile("calls")

STEP_LIMIT = "step limit"


async def check_spending(session: SessionState, step: Step) -> None:
    owner, cap, model = session.owner, session.project.settings.spending_cap, step.provider.model
    if cap is None:
        return
    if not model.tiers:
        session.notify_once(
            f"`spending_cap` cannot count {model.name}: give its `cost` in the settings."
        )
    async with owner.spending_lock:  # Sub-agents share one cap, and the user is asked once.
        running = sum(child.ledger.spent.cost - before for child, before in owner.children.items())
        spent = owner.ledger.spent.cost + running
        if spent - owner.ledger.cap_baseline < cap:
            return
        reached = f"This session has cost ${spent:.2f}, which reaches its spending cap."
        request = SpendingRequest(
            session=owner.id,
            title=reached,
            detail=f"Allow another ${cap:.2f}?",
            options=yes_or_no("Go on", "Stop"),
        )
        # One refusal also answers for the sub-agents that are running or waiting to start.
        is_refused = session.parent and owner.spending_refused_in == owner.turn_state.turn
        if is_refused or not await confirm(session.ask, request):
            owner.spending_refused_in = owner.turn_state.turn
            raise KeelError(f"{reached} Raise `spending_cap`, or prompt again to be asked again.")
        owner.log.append(SpendingAllowed(spent))


def request_wrap_up(log: SessionLog, agent: Agent, notify: Callable[[str], None]) -> bool:
    """Return True if the next step is the agent's last, and ask the model to wrap up.

    The tools stay in the request, so that the cached prefix does not change.
    """
    if agent.steps is None:
        return False
    since_prompt = list(
        takewhile(lambda entry: not isinstance(entry, Prompt), reversed(log.branch))
    )
    if sum(isinstance(entry, Reply) and bool(entry.calls) for entry in since_prompt) < agent.steps:
        return False
    if not any(isinstance(entry, Reminder) and entry.kind == STEP_LIMIT for entry in since_prompt):
        log.append(Reminder(STEP_LIMIT, _prompt("wrap-up")))
        reached = f"The limit `agent.{agent.name}.steps` ({agent.steps}) is reached."
        notify(f"{reached} Prompt again to continue.")
    return True


def refuse_calls(log: SessionLog, reply: Reply) -> None:
    log.append(*(ToolResult(call.id, "refused", _prompt("no-steps")) for call in reply.calls))

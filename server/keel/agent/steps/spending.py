"""Watches the bill: the session's spending cap, and a cache that does not seem to work."""

from keel.agent.session_state import SessionState
from keel.agent.steps.step import Step
from keel.conversation.entries import SpendingAllowed
from keel.conversation.errors import KeelError
from keel.conversation.requests import SpendingRequest, confirm, yes_or_no


async def check_spending(session: SessionState, step: Step) -> None:
    owner, cap, model = session.owner, session.project.settings.spending_cap, step.provider.model
    if cap is not None and not model.tiers:
        session.notify_once(
            f"`spending_cap` cannot count {model.name}: give its `cost` in the settings."
        )
    if cap is None:
        return
    async with owner.spending_lock:  # Sub-agents spend against one cap, and the user is asked once.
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
        # One refusal also answers for the sub-agents that are running or waiting for a place.
        is_refused = session.parent and owner.spending_refused_in == owner.turn_state.turn
        if is_refused or not await confirm(session.ask, request):
            owner.spending_refused_in = owner.turn_state.turn
            raise KeelError(f"{reached} Raise `spending_cap`, or prompt again to be asked again.")
        owner.log.append(SpendingAllowed(spent))


def check_cache(session: SessionState, step: Step) -> None:
    if session.ledger.cache_seems_broken:
        session.notify_once(
            f"{step.provider.model.name} reported no cached tokens for three like requests. "
            "A gateway may be dropping the cache marks, which makes each step dearer and slower."
        )

"""Watches the bill: the session's spending cap, and a cache that does not seem to work."""

from keel.agent.session import Session
from keel.agent.step import Step
from keel.conversation.entries import SpendingAllowed
from keel.conversation.errors import KeelError
from keel.permissions.questions import Question

GO_ON, STOP = "Go on", "Stop"


async def check_spending(session: Session, step: Step) -> None:
    ledger, cap, model = session.ledger, session.project.settings.spending_cap, step.provider.model
    if cap is not None and not model.tiers:
        session.notice(
            f"`spending_cap` cannot count {model.name}: give its `cost` in the settings."
        )
    ledgers = {ledger, session.owner.ledger}  # A sub-agent spends against its parent's cap too.
    is_allowed = session.parent and ledger.cap_counts_from
    spent = sum(
        each.spent.cost - each.cap_counts_from for each in ([ledger] if is_allowed else ledgers)
    )
    if cap is None or spent < cap:
        return
    reached = f"This session has cost ${ledger.spent.cost:.2f}, which reaches its spending cap."
    question = Question("spending", reached, f"Allow another ${cap:.2f}?", (GO_ON, STOP))
    answer = await session.workspace.editor.ask(question)
    if answer is None or answer.choice != GO_ON:
        raise KeelError(f"{reached} Raise `spending_cap`, or prompt again to be asked again.")
    session.log.append(SpendingAllowed())


def check_cache(session: Session, step: Step) -> None:
    if session.ledger.cache_seems_off:
        session.notice(
            f"{step.provider.model.name} reported no cached tokens for three like requests. "
            "A gateway may be dropping the cache marks, which makes each step dearer and slower."
        )

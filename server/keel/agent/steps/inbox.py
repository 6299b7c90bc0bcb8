"""Moves queued prompts from the inbox into the log, between model calls."""

from keel.agent.session_state import SessionState
from keel.conversation.entries import Prompt
from keel.store.store import InboxDelivery


def take_queued_prompts(session: SessionState, mid_turn: bool) -> bool:
    """Log the prompts that are due, and return True if there were any.

    A steering prompt joins the running turn. Any other waits, and then gets its own turn.
    """
    session.log_deferred()
    if not session.has_queued_prompts:
        return False
    inbox = session.log.store.inbox(session.id)
    if mid_turn:
        taken = [row for row in inbox if row.delivery == "steer"]
    else:
        # Prompts left by a stopped turn are sent together with the prompt that restarted the
        # session, because that one may retract them.
        count = 1 + max((n for n, row in enumerate(inbox) if row.delivery == "now"), default=0)
        taken = [*inbox[:count], *(row for row in inbox[count:] if row.delivery == "steer")]
    for row in taken:
        row.prompt.steering = mid_turn
    prompts = (row.prompt for row in taken)
    session.log.append(*prompts, along_with=lambda: session.log.store.remove_from_inbox(taken))
    session.has_queued_prompts = len(taken) < len(inbox)
    return bool(taken)


def preceding_prompt(session: SessionState, delivery: InboxDelivery) -> Prompt | None:
    """Return the prompt that a new one with this delivery mode will follow in the log."""
    inbox = session.log.store.inbox(session.id)
    ahead = [row for row in inbox if delivery != "steer" or row.delivery != "queue"]
    return ahead[-1].prompt if ahead else session.turn_state.prompt

"""Moves prompts from the inbox into the log, at a safe boundary."""

from keel.agent.session_state import SessionState
from keel.conversation.entries import Prompt
from keel.store.store import InboxDelivery


def take_queued_prompts(session: SessionState, mid_turn: bool) -> bool:
    """Steering joins a running turn. A queued prompt waits, and then gets a turn to itself."""
    session.log_deferred()
    if not session.has_queued_prompts:
        return False
    inbox = session.log.store.inbox(session.id)
    if mid_turn:
        taken = [waiting for waiting in inbox if waiting.delivery == "steer"]
    else:
        # What a stopped turn left behind goes with the prompt that woke the session, which may
        # well take it back.
        count = 1 + max((n for n, each in enumerate(inbox) if each.delivery == "now"), default=0)
        taken = [*inbox[:count], *(each for each in inbox[count:] if each.delivery == "steer")]
    for waiting in taken:
        waiting.prompt.steering = mid_turn
    session.log.append(*(waiting.prompt for waiting in taken), taken=taken)
    session.has_queued_prompts = len(taken) < len(inbox)
    return bool(taken)


def preceding_prompt(session: SessionState, delivery: InboxDelivery) -> Prompt | None:
    """The prompt that a new one with this delivery will follow in the log."""
    inbox = session.log.store.inbox(session.id)
    ahead = [each for each in inbox if delivery != "steer" or each.delivery != "queue"]
    return ahead[-1].prompt if ahead else session.turn_state.prompt

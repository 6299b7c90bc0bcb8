"""Moves prompts from the inbox into the log, at a safe boundary."""

from itertools import takewhile

from keel.agent.session import Session


def promote(session: Session, mid_turn: bool) -> bool:
    """Steering joins a running turn. A queued prompt waits, and then gets a turn to itself."""
    if not session.has_mail:
        return False
    inbox = session.log.store.inbox(session.id)
    if mid_turn:
        taken = [waiting for waiting in inbox if waiting.delivery == "steer"]
    else:
        taken = [*inbox[:1], *takewhile(lambda waiting: waiting.delivery == "steer", inbox[1:])]
    for waiting in taken:
        waiting.prompt.steering = mid_turn
    session.log.append(*(waiting.prompt for waiting in taken), taken=taken)
    session.has_mail = len(taken) < len(inbox)
    return bool(taken)

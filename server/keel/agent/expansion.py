"""Placeholder."""

from keel.agent.session import Session
from keel.agent.submission import Submission


async def with_command_expanded(session: Session, submission: Submission) -> Submission:
    return submission

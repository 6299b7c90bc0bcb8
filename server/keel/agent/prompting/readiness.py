"""Gets a session's project ready for a prompt or a summary."""

from keel.agent.prompting.submission import Focus
from keel.agent.prompting.trusting import ask_for_trust
from keel.agent.session import Session
from keel.conversation.events import Notice


async def get_ready(session: Session, focus: Focus | None) -> None:
    """Brings the settings and sources up to date, and says once what in them is not used."""
    project, file = session.project, focus.path if focus else None
    findings = await ask_for_trust(
        session.composer, session.log.branch, file, project.declined, session.id
    )
    if project.problem:
        raise project.problem
    # A shadowed file is how these formats are meant to work, and the context document shows it.
    new = [each for each in findings if each not in project.noticed and each.state != "shadowed"]
    project.noticed.update(new)
    if new:
        session.emit(Notice(session.id, "\n".join(map(str, new))))

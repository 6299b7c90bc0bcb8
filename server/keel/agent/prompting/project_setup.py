"""Gets a session's project ready for a prompt or a summary."""

from keel.agent.prompting.submission import EditorFocus
from keel.agent.prompting.trust_requests import ask_for_trust
from keel.agent.session_state import SessionState
from keel.conversation.events import Notice


async def prepare_project(session: SessionState, focus: EditorFocus | None) -> None:
    """Brings the settings and sources up to date, and says once what in them is not used."""
    project, file = session.project, focus.path if focus else None
    findings = await ask_for_trust(
        session.request_builder, session.log.branch, file, project.declined_trust, session.id
    )
    if project.problem:
        raise project.problem
    # A shadowed file is how these formats are meant to work, and the context document shows it.
    new = [
        each
        for each in findings
        if each not in project.reported_findings and each.state != "shadowed"
    ]
    project.reported_findings.update(new)
    if new:
        session.emit(Notice(session.id, "\n".join(map(str, new))))

"""Gets a session's project ready for a prompt or a summary, asking for trust where needed."""

from dataclasses import replace
from pathlib import Path

from keel.agent.prompting.submission import EditorFocus
from keel.agent.session_state import SessionState
from keel.agent.steps.request_builder import RequestBuilder
from keel.config.findings import Finding, TrustItem
from keel.conversation.entries import Entry
from keel.conversation.requests import TrustRequest, confirm, yes_or_no


async def prepare_project(session: SessionState, focus: EditorFocus | None) -> None:
    """Refresh the settings and sources, and report each new finding to the user once."""
    project, file = session.project, focus.path if focus else None
    findings = await ask_for_trust(
        session.request_builder, session.log.branch, file, project.declined_trust, session.id
    )
    if project.problem:
        raise project.problem
    # Shadowing is normal in these formats, so it is only shown in the context report.
    new = [
        finding
        for finding in findings
        if finding not in project.reported_findings and finding.state != "shadowed"
    ]
    project.reported_findings.update(new)
    if new:
        session.notify("\n".join(map(str, new)))


async def all_findings(builder: RequestBuilder, branch: list[Entry], *files: Path) -> list[Finding]:
    """Return the findings of the settings and all sources, as if `files` had been touched."""
    project = builder.project
    project.refresh()
    scope = builder.scope(branch)
    scope = replace(scope, touched=(*scope.touched, *(file.resolve() for file in files)))
    await project.registry.prepare(scope)
    return [*project.findings, *project.registry.findings(scope)]


async def ask_for_trust(
    builder: RequestBuilder,
    branch: list[Entry],
    file: Path | None,
    declined: set[TrustItem],
    session: str | None,
) -> list[Finding]:
    """Ask the user about untrusted project files, and return the findings that remain.

    This repeats, because a file that becomes trusted can refer to more that need trust.
    """
    project = builder.project
    while True:
        findings = await all_findings(builder, branch, *filter(None, [file]))
        items = list(
            dict.fromkeys(f.claim for f in findings if f.claim and f.claim not in declined)
        )
        if not items:
            return findings
        title = f"Do you trust these files in {project.folder}?"
        detail = "\n".join(f"{item.origin} {item.what}" for item in items)
        options = yes_or_no("Trust", "Not now")
        request = TrustRequest(session=session, title=title, detail=detail, options=options)
        if await confirm(builder.workspace.ask, request):
            project.trust.grant(items)
            project.reload()
        declined.update(items)  # Whatever the answer, the user is not asked twice.

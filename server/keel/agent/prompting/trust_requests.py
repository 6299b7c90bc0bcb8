"""Asks the user about what, in a project's own files, waits for trust."""

from dataclasses import replace
from pathlib import Path

from keel.agent.steps.request_builder import RequestBuilder
from keel.config.findings import Finding, TrustItem
from keel.conversation.entries import Entry
from keel.conversation.requests import TrustRequest, confirm, yes_or_no


async def all_findings(
    composer: RequestBuilder, branch: list[Entry], *files: Path
) -> list[Finding]:
    """Of the settings and every source, as if `files` had been touched."""
    project = composer.project
    project.refresh()
    scope = composer.scope(branch)
    scope = replace(scope, touched=(*scope.touched, *(file.resolve() for file in files)))
    await project.registry.prepare(scope)
    return [*project.findings, *project.registry.findings(scope)]


async def ask_for_trust(
    composer: RequestBuilder,
    branch: list[Entry],
    file: Path | None,
    declined: set[TrustItem],
    session: str | None,
) -> list[Finding]:
    """Returns the findings that remain. What is trusted can lead to more that needs trust."""
    project = composer.project
    while True:
        findings = await all_findings(composer, branch, *filter(None, [file]))
        claims = list(
            dict.fromkeys(f.claim for f in findings if f.claim and f.claim not in declined)
        )
        if not claims:
            return findings
        title = f"Do you trust these files in {project.folder}?"
        detail = "\n".join(f"{claim.origin} {claim.what}" for claim in claims)
        options = yes_or_no("Trust", "Not now")
        request = TrustRequest(session=session, title=title, detail=detail, options=options)
        if await confirm(composer.workspace.ask, request):
            project.trust.grant(claims)
            project.reload()
        declined.update(claims)  # Either way, they are not asked about twice.

"""Logs what the model has to hear before its next step."""

from pathlib import Path

from keel.agent.prompting.project_setup import prepare_project
from keel.agent.session_state import SessionState
from keel.agent.steps.permission_setup import build_guard
from keel.agent.steps.step import Step
from keel.context.sources.branch import GitBranchSource


async def update_context(session: SessionState, step: Step) -> None:
    composer, branch, project = session.request_builder, session.log.branch, session.project
    samples = composer.sample(branch, step)
    if project.rules.trust_items - project.declined_trust:  # In a folder that was just touched.
        await prepare_project(session, None)
        samples = composer.sample(branch, step)
    head = composer.context_state(branch).snapshot.get(GitBranchSource.key)
    session.log.append(*composer.pending_updates(branch, step, samples))
    for sample in samples:
        if sample.problem:
            session.notify_once(f"{sample.source.label} is unavailable: {sample.problem}.")

    told = composer.context_state(branch)
    switched = head != told.snapshot.get(GitBranchSource.key)
    sources = {sample.source.path for sample in samples if sample.source.path}

    def hides(path: Path) -> bool:
        return build_guard(session, step.agent).is_hidden(path)

    if changes := session.external_changes.pending_updates(
        told.files.digests, switched, sources, hides
    ):
        session.log.append(changes)
    if ended := session.jobs.pending_updates():
        session.log.append(ended)

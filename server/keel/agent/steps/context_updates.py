"""Logs the context changes, file changes and job results that the next request must include."""

from pathlib import Path

from keel.agent.prompting.project_setup import prepare_project
from keel.agent.session_state import SessionState
from keel.agent.steps.permission_setup import build_guard
from keel.agent.steps.step import Step
from keel.context.sources.branch import GitBranchSource


async def update_context(session: SessionState, step: Step) -> None:
    builder, branch, project = session.request_builder, session.log.branch, session.project
    samples = builder.sample(branch, step)
    # A folder that the last step touched may have rule files that need the user's trust.
    if project.rules.trust_items - project.declined_trust:
        await prepare_project(session, None)
        samples = builder.sample(branch, step)
    old_git_branch = builder.context_state(branch).snapshot.get(GitBranchSource.key)
    session.log.append(*builder.pending_updates(branch, step, samples))
    for sample in samples:
        if sample.problem:
            session.notify_once(f"{sample.source.label} is unavailable: {sample.problem}.")

    state = builder.context_state(branch)
    branch_switched = old_git_branch != state.snapshot.get(GitBranchSource.key)
    source_paths = {sample.source.path for sample in samples if sample.source.path}

    def is_hidden(path: Path) -> bool:
        return build_guard(session, step.agent).is_hidden(path)

    if changes := session.external_changes.pending_updates(
        state.files.digests, branch_switched, source_paths, is_hidden
    ):
        session.log.append(changes)
    if job_updates := session.jobs.pending_updates():
        session.log.append(job_updates)

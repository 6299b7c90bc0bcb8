"""Logs the context changes, file changes and job results that the next request must include."""

from pathlib import Path

from keel.agent.prompting.project_setup import prepare_project
from keel.agent.session_state import SessionState
from keel.agent.steps.permission_setup import build_guard
from keel.agent.steps.step import Step
from keel.context.sources.branch import GitBranchSource
from keel.conversation.entries import Reminder


async def update_context(session: SessionState, step: Step) -> None:
    builder, branch, project = session.request_builder, session.log.branch, session.project
    samples = builder.sample(branch, step)
    # A folder that the last step touched may have rule files that need the user's trust.
    if project.rules.trust_items - project.declined_trust:
        await prepare_project(session, None)
        samples = builder.sample(branch, step)
    updates = builder.pending_updates(branch, step, samples)
    file_changes = _file_changes(session, step, None)  # The updates would hide a switch of branch.
    session.log.append(*updates, *file_changes)
    for sample in samples:
        if sample.problem:
            session.notify_once(f"{sample.source.label} is unavailable: {sample.problem}.")
    if job_updates := session.jobs.pending_updates():
        session.log.append(job_updates)


def log_file_changes(session: SessionState, step: Step, path: Path | None = None) -> None:
    """Log what has changed in one seen file, or in all, before a call's own changes mix in."""
    if file_changes := _file_changes(session, step, path):
        session.log.append(*file_changes)


def _file_changes(session: SessionState, step: Step, path: Path | None) -> list[Reminder]:
    builder, branch = session.request_builder, session.log.branch
    state = builder.context_state(branch)
    seen = state.files
    with session.workspace.files.stamps.current():
        changed = session.external_changes.find(
            {path: seen.digests[path]} if path else seen.digests
        )
    if not changed:
        return []
    samples = builder.sample(branch, step)
    old = state.snapshot.get(GitBranchSource.key)
    new = next((sample for sample in samples if sample.source.key == GitBranchSource.key), None)
    is_same_branch = (bytes(old.value) if old else None) == (new.encoded if new else None)
    branch_switched = state.epoch is not None and not is_same_branch
    source_paths = {sample.source.path for sample in samples if sample.source.path}
    is_hidden = build_guard(session, step.agent).is_hidden
    return [
        session.external_changes.reminder(seen, changed, branch_switched, source_paths, is_hidden)
    ]

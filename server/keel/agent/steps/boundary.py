"""Logs what the model has to hear before its next step."""

from pathlib import Path

from keel.agent.prompting.readiness import get_ready
from keel.agent.session import Session
from keel.agent.steps.guarding import guard_for
from keel.agent.steps.step import Step
from keel.context.sources.branch import Branch


async def update_context(session: Session, step: Step) -> None:
    composer, branch, project = session.composer, session.log.branch, session.project
    samples = composer.sample(branch, step)
    if project.rules.claims - project.declined:  # In a folder that was just touched.
        await get_ready(session, None)
        samples = composer.sample(branch, step)
    head = composer.told(branch).snapshot.get(Branch.key)
    session.log.append(*composer.news(branch, step, samples))
    for sample in samples:
        if sample.problem:
            session.notice(f"{sample.source.label} is unavailable: {sample.problem}.")

    told = composer.told(branch)
    switched = head != told.snapshot.get(Branch.key)
    sources = {sample.source.path for sample in samples if sample.source.path}

    def hides(path: Path) -> bool:
        return guard_for(session, step.agent).hides(path)

    if changes := session.outside_changes.news(told.files.digests, switched, sources, hides):
        session.log.append(changes)
    if ended := session.jobs.news():
        session.log.append(ended)

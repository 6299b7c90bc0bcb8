"""What a user can pick for the next prompt: the agent, the model and the effort."""

import asyncio
from dataclasses import dataclass, replace
from typing import get_args

from keel.agent.project import Project
from keel.agent.prompting.submission import Submission
from keel.conversation.request import Effort
from keel.providers.families import family_of
from keel.providers.offers import models_of


@dataclass(frozen=True, slots=True)
class Chosen:
    """None leaves it to the session and the settings."""

    agent: str | None = None
    model: str | None = None
    effort: Effort | None = None

    def given_to(self, submission: Submission) -> Submission:
        """What the submission names itself comes first."""
        return replace(
            submission,
            agent=submission.agent or self.agent,
            model=submission.model or self.model,
            effort=submission.effort or self.effort,
        )

    def after(self, submission: Submission) -> "Chosen":
        """The session keeps the agent from here on, and whatever else the prompt has named."""
        return Chosen(
            None,
            None if submission.model else self.model,
            None if submission.effort else self.effort,
        )


def agents_in(project: Project) -> dict[str, str]:
    """Each with its description."""
    agents = project.agents.by_name.values()
    return {each.name: each.description for each in agents if each.mode != "subagent"}


async def models_in(project: Project) -> dict[str, str]:
    """Each with a few words about it."""
    endpoints = project.providers.connected()
    found = await asyncio.gather(*(asyncio.to_thread(models_of, each) for each in endpoints))
    return {name: words for models in found for name, words in models.items()}


def efforts_of(model: str) -> dict[str, str]:
    levels = family_of(model.partition("/")[2]).efforts if model else get_args(Effort)
    return dict.fromkeys(levels, "")

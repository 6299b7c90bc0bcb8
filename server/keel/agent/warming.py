"""Does ahead of time, and without the network, what would slow a window's first prompt."""

from keel.agent.definitions.agents import BUILD
from keel.agent.steps.composer import Composer
from keel.agent.steps.step import step_for
from keel.history.view import View


async def warm_up(composer: Composer) -> None:
    project, providers = composer.project, composer.project.providers
    await project.registry.prepare(composer.scope([]))
    if provider := await providers.warm(providers.choose(providers.picked())):
        step = step_for(BUILD, provider, project, View(), composer.workspace.editor)
        composer.news([], step, composer.sample([], step), hold=False)

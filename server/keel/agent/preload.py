"""Does ahead of time, and without the network, what would slow a window's first prompt."""

from keel.agent.definitions.agents import BUILD
from keel.agent.steps.request_builder import RequestBuilder
from keel.agent.steps.step import build_step
from keel.history.visible import VisibleHistory


async def preload(composer: RequestBuilder) -> None:
    project, providers = composer.project, composer.project.providers
    await project.registry.prepare(composer.scope([]))
    if provider := await providers.preload(
        providers.resolve_model_name(providers.last_picked_model())
    ):
        step = build_step(BUILD, provider, project, VisibleHistory(), composer.workspace.editor)
        composer.pending_updates([], step, composer.sample([], step), hold=False)

"""Does slow start-up work before the first prompt needs it, without using the network."""

from keel.agent.definitions.agents import BUILD
from keel.agent.steps.request_builder import RequestBuilder
from keel.agent.steps.step import build_step
from keel.history.visible import VisibleHistory


async def preload(builder: RequestBuilder) -> None:
    project, providers = builder.project, builder.project.providers
    await project.registry.prepare(builder.scope([]))
    model = providers.resolve_model_name(providers.last_picked_model())
    if provider := await providers.preload(model):
        step = build_step(BUILD, provider, project, VisibleHistory(), builder.workspace.editor)
        builder.pending_updates([], step, builder.sample([], step), hold=False)

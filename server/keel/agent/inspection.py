"""Works out what the model has and would be given next. It stores nothing and calls no model."""

from pathlib import Path

from keel.agent.agents import BUILD, agent_named
from keel.agent.composer import Composer, Step
from keel.context.registry import sample_of
from keel.context.report import Item, Report, item_of
from keel.conversation.entries import Entry, Prompt, latest
from keel.conversation.text import estimate_tokens, well_formed
from keel.history.tokens import message_tokens, tool_tokens


def instructions_for(file: Path, composer: Composer, branch: list[Entry]) -> list[Item]:
    """The rules that apply to `file`, the nearest last."""
    rules, scope, told = composer.project.rules, composer.scope(branch, ""), composer.told(branch)
    active = {source.key for source in rules(scope)}
    folder = file if file.is_dir() else file.parent
    samples = (sample_of(source, scope) for source in rules.of_folder(folder, scope))
    return [item_of(sample, told, sample.source.key in active) for sample in samples if sample]


async def report_on(
    session: str | None, composer: Composer, branch: list[Entry], model: str, file: Path | None
) -> Report:
    project, told = composer.project, composer.told(branch)
    prompt = latest(branch, Prompt)
    step = Step(agent_named(prompt.agent) if prompt else BUILD, await project.providers.get(model))
    samples = composer.sample(branch, step)
    items = {sample.source.key: item_of(sample, told, in_scope=True) for sample in samples}
    for item in instructions_for(file, composer, branch) if file else ():
        items.setdefault(item.key, item)

    # A composer of its own, so that what is only supposed does not disturb the session's.
    ahead = list(branch)
    preview = Composer(session or "new", project, composer.workspace)
    readable = samples if told.epoch else [sample for sample in samples if not sample.problem]
    for entry in preview.news(ahead, step, readable):
        entry.position = ahead[-1].position + 1 if ahead else 0
        ahead.append(entry)
    request = preview.request(ahead, step, step.provider.model.system_updates)
    return Report(
        session=session,
        folder=well_formed(str(project.folder)),
        model=model,
        agent=step.agent.name,
        epoch=told.epochs,
        epoch_reason=told.epoch.reason if told.epoch else "",
        window=step.provider.model.window,
        usage={
            "System prompt and baseline": estimate_tokens(request.system),
            "Tools": tool_tokens(request.tools),
            "Conversation": sum(map(message_tokens, request.messages)),
        },
        items=tuple(items.values()),
        system=request.system,
        notes=(*project.notes, *([str(project.problem)] if project.problem else [])),
    )

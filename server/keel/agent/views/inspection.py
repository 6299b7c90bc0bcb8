"""Works out what the model was, or would be, given. It stores nothing and calls no model."""

import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from keel.agent.definitions.agents import BUILD
from keel.agent.prompting.trusting import all_findings
from keel.agent.steps.composer import Composer
from keel.agent.steps.step import Step, step_for
from keel.agent.views.report import Report, Said
from keel.config.findings import Finding
from keel.context.items import Item, item_of, told_state
from keel.context.registry import sample_of
from keel.context.rules.places import RULE_NAMES
from keel.conversation.entries import Entry, Epoch, Prompt, Reply, Section, Update, latest
from keel.conversation.errors import KeelError
from keel.conversation.request import Request
from keel.conversation.text import estimate_tokens, well_formed
from keel.history.cache import lifetime_for
from keel.history.ledger import Ledger
from keel.history.readable import readable
from keel.history.tokens import message_tokens, usage_by_kind
from keel.history.view import View
from keel.providers.errors import NotConnectedError
from keel.providers.presets import PRESETS
from keel.tools.searching.ripgrep import list_files
from keel.workspace.folders import shown


def instructions_for(file: Path, composer: Composer, branch: list[Entry]) -> list[Item]:
    """The local rules that apply to `file`, the nearest last."""
    rules, scope, told = composer.project.rules, composer.scope(branch), composer.told(branch)
    active = {source.key for source in rules.sources(scope)}
    samples = (sample_of(source, scope) for source in rules.for_file(file, scope))
    return [item_of(sample, told, sample.source.key in active) for sample in samples if sample]


async def findings_in(file: Path, composer: Composer, branch: list[Entry]) -> list[Finding]:
    real = file.resolve()
    found = await all_findings(composer, branch, file)
    for item in instructions_for(real, composer, branch):
        if item.state == "unavailable":
            found.append(Finding(item.path, f"This is {item.status}.", level="error"))
    return [each for each in found if each.path and Path(each.path).resolve() == real]


async def items_of(composer: Composer, branch: list[Entry], *files: Path) -> list[Item]:
    """Every source and every file that is left out, with those that `files` would bring."""
    project, findings = composer.project, await all_findings(composer, branch, *files)
    scope = composer.scope(branch, await _step_after(branch, composer))
    registry, told = project.registry, composer.told(branch)
    touching = replace(scope, touched=(*scope.touched, *files))
    items = {each.source.key: item_of(each, told, in_scope=True) for each in registry.sample(scope)}
    for sample in [*registry.sample(touching), *registry.dormant(touching)]:
        items.setdefault(sample.source.key, item_of(sample, told, in_scope=False))
    return [*items.values(), *(_left_out(each, project.folder) for each in findings if each.state)]


async def report_on_next(
    session: str | None, composer: Composer, branch: list[Entry], file: Path | None
) -> Report:
    files = [*await _nested_rule_files(composer.project.folder), *filter(None, [file])]
    items = await items_of(composer, branch, *files)
    findings = await all_findings(composer, branch, *files)
    step = await _step_after(branch, composer)
    samples = composer.sample(branch, step)
    # A composer of its own, so that what is only supposed does not disturb the session's.
    ahead, preview = list(branch), composer.another()
    for entry in preview.news(ahead, step, samples, hold=False):
        entry.position = ahead[-1].position + 1 if ahead else 0
        ahead.append(entry)
    model = step.provider.model
    cache = lifetime_for(View().follow(ahead), Ledger().follow(ahead), model, time.time())
    request = preview.request(ahead, step, model.system_updates, cache)
    report = _report(session, preview, ahead, step, request, items)
    return msgspec.structs.replace(report, findings=tuple(f for f in findings if not f.state))


async def report_on_step(
    session: str | None, composer: Composer, branch: list[Entry], number: int
) -> Report:
    """No request is stored. The projection is a pure function of the log, so it is made again."""
    steps = [(n, e) for n, e in enumerate(branch) if isinstance(e, Reply) and e.answered]
    if not 1 <= number <= len(steps):
        raise KeelError(f"There is no step {number}: this session has taken {len(steps)}.")
    index, reply = steps[number - 1]
    before, past = branch[:index], composer.another()
    await all_findings(composer, before)  # Finds the agents and servers that the step had.
    step = await _step_after(before, composer)
    request = replace(
        past.request(before, step, reply.native_updates, reply.cache), effort=reply.effort
    )
    told, sections = past.told(before), _sections_in_epoch(before)
    items = [
        Item(key, said[-1].label, None, *told_state(key, told), True, estimate_tokens(text), text)
        for key, said in sections.items()
        if key in told.snapshot and (text := "\n\n".join(section.text for section in said))
    ]
    return msgspec.structs.replace(_report(session, past, before, step, request, items), sent=True)


async def _nested_rule_files(folder: Path) -> list[Path]:
    options = ["--type=rules", *(f"--type-add=rules:{name}" for name in RULE_NAMES)]
    names, _ = await list_files(folder, options)
    return [folder / name for name in sorted(names)]


async def _step_after(branch: list[Entry], composer: Composer) -> Step:
    project, prompt = composer.project, latest(branch, Prompt)
    try:
        model = prompt.model if prompt else project.providers.choose(project.providers.picked())
    except NotConnectedError:
        model = f"anthropic/{PRESETS['anthropic'].default_model}"
    agent = project.agents.named(prompt.agent if prompt else BUILD.name)
    return step_for(
        agent,
        await project.providers.get(model),
        project,
        View().follow(branch),
        composer.workspace.editor,
    )


def _report(
    session: str | None,
    composer: Composer,
    branch: list[Entry],
    step: Step,
    request: Request,
    items: Iterable[Item],
) -> Report:
    told = composer.told(branch)
    assert told.epoch
    return Report(
        session=session,
        folder=well_formed(str(composer.project.folder)),
        model=step.provider.model.name,
        agent=step.agent.name,
        step=told.steps + 1,
        sent=False,
        epoch=told.epochs,
        epoch_reason=told.epoch.reason,
        window=step.budget.window,
        usage=usage_by_kind(request, told.epoch.prompt),
        items=tuple(items),
        findings=(),
        system=request.system,
        tools=tuple(msgspec.json.encode(tool).decode() for tool in request.tools),
        messages=tuple(Said(*readable(each), message_tokens(each)) for each in request.messages),
        body=msgspec.Raw(step.provider.body(request)),
    )


def _left_out(finding: Finding, home: Path) -> Item:
    assert finding.state
    label = shown(Path(finding.path or ""), home)
    return Item(f"file/{label}", label, finding.path, finding.state, finding.message)


def _sections_in_epoch(branch: list[Entry]) -> dict[str, list[Section]]:
    sections: dict[str, list[Section]] = {}
    for entry in branch:
        if isinstance(entry, Epoch):
            sections = {section.key: [section] for section in entry.baseline}
        elif isinstance(entry, Update):
            for section in entry.sections:
                sections.setdefault(section.key, []).append(section)
    return sections

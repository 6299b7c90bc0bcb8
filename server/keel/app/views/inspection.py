"""Works out what the model was, or would be, given. It stores nothing and calls no model."""

import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from keel.agent.definitions.agents import BUILD
from keel.agent.prompting.trust_requests import all_findings
from keel.agent.steps.request_builder import RequestBuilder
from keel.agent.steps.step import Step, build_step
from keel.app.views.report import ContextReport, ReportMessage
from keel.config.findings import Finding
from keel.context.registry import sample_source
from keel.context.rules.locations import RULE_FILE_NAMES
from keel.context.source_status import SourceStatus, delivery_state, source_status
from keel.conversation.entries import (
    ContextSection,
    ContextUpdate,
    Entry,
    Epoch,
    Prompt,
    Reply,
    find_latest,
)
from keel.conversation.errors import KeelError
from keel.conversation.model_request import ModelRequest
from keel.conversation.text import estimate_tokens, sanitize_unicode
from keel.history.ledger import Ledger
from keel.history.plain_text import message_text
from keel.history.prompt_cache import choose_cache_lifetime
from keel.history.tokens import message_tokens, usage_by_kind
from keel.history.visible import VisibleHistory
from keel.providers.errors import NotConnectedError
from keel.providers.presets import PRESETS
from keel.tools.searching.ripgrep import list_files
from keel.workspace.folders import display_path


def instructions_for(
    file: Path, composer: RequestBuilder, branch: list[Entry]
) -> list[SourceStatus]:
    """The local rules that apply to `file`, the nearest last."""
    rules, scope, told = (
        composer.project.rules,
        composer.scope(branch),
        composer.context_state(branch),
    )
    active = {source.key for source in rules.sources(scope)}
    samples = (sample_source(source, scope) for source in rules.for_file(file, scope))
    return [
        source_status(sample, told, sample.source.key in active) for sample in samples if sample
    ]


async def findings_for_file(
    file: Path, composer: RequestBuilder, branch: list[Entry]
) -> list[Finding]:
    real = file.resolve()
    found = await all_findings(composer, branch, file)
    for item in instructions_for(real, composer, branch):
        if item.state == "unavailable":
            found.append(Finding(item.path, f"This is {item.status}.", level="error"))
    return [each for each in found if each.path and Path(each.path).resolve() == real]


async def source_statuses(
    composer: RequestBuilder, branch: list[Entry], *files: Path
) -> list[SourceStatus]:
    """Every source and every file that is left out, with those that `files` would bring."""
    project, findings = composer.project, await all_findings(composer, branch, *files)
    scope = composer.scope(branch, await _step_after(branch, composer))
    registry, told = project.registry, composer.context_state(branch)
    touching = replace(scope, touched=(*scope.touched, *files))
    items = {
        each.source.key: source_status(each, told, in_scope=True) for each in registry.sample(scope)
    }
    for sample in [*registry.sample(touching), *registry.dormant(touching)]:
        items.setdefault(sample.source.key, source_status(sample, told, in_scope=False))
    return [*items.values(), *(_left_out(each, project.folder) for each in findings if each.state)]


async def report_next_request(
    session: str | None, composer: RequestBuilder, branch: list[Entry], file: Path | None
) -> ContextReport:
    files = [*await _nested_rule_files(composer.project.folder), *filter(None, [file])]
    items = await source_statuses(composer, branch, *files)
    findings = await all_findings(composer, branch, *files)
    step = await _step_after(branch, composer)
    samples = composer.sample(branch, step)
    # A composer of its own, so that what is only supposed does not disturb the session's.
    ahead, preview = list(branch), composer.fresh_copy()
    for entry in preview.pending_updates(ahead, step, samples, hold=False):
        entry.position = ahead[-1].position + 1 if ahead else 0
        ahead.append(entry)
    model = step.provider.model
    cache = choose_cache_lifetime(
        VisibleHistory().update(ahead), Ledger().update(ahead), model, time.time()
    )
    request = preview.build_request(ahead, step, model.system_updates, cache)
    report = _report(session, preview, ahead, step, request, items)
    return msgspec.structs.replace(report, findings=tuple(f for f in findings if not f.state))


async def report_past_request(
    session: str | None, composer: RequestBuilder, branch: list[Entry], number: int
) -> ContextReport:
    """No request is stored. The projection is a pure function of the log, so it is made again."""
    steps = [(n, e) for n, e in enumerate(branch) if isinstance(e, Reply) and e.is_completed_step]
    if not 1 <= number <= len(steps):
        raise KeelError(f"There is no step {number}: this session has taken {len(steps)}.")
    index, reply = steps[number - 1]
    before, past = branch[:index], composer.fresh_copy()
    await all_findings(composer, before)  # Finds the agents and servers that the step had.
    step = await _step_after(before, composer)
    request = replace(
        past.build_request(before, step, reply.native_updates, reply.cache), effort=reply.effort
    )
    told, sections = past.context_state(before), _sections_in_epoch(before)
    items = [
        SourceStatus(
            key, said[-1].label, None, *delivery_state(key, told), True, estimate_tokens(text), text
        )
        for key, said in sections.items()
        if key in told.snapshot and (text := "\n\n".join(section.text for section in said))
    ]
    return msgspec.structs.replace(_report(session, past, before, step, request, items), sent=True)


async def _nested_rule_files(folder: Path) -> list[Path]:
    options = ["--type=rules", *(f"--type-add=rules:{name}" for name in RULE_FILE_NAMES)]
    names, _ = await list_files(folder, options)
    return [folder / name for name in sorted(names)]


async def _step_after(branch: list[Entry], composer: RequestBuilder) -> Step:
    project, prompt = composer.project, find_latest(branch, Prompt)
    try:
        model = (
            prompt.model
            if prompt
            else project.providers.resolve_model_name(project.providers.last_picked_model())
        )
    except NotConnectedError:
        model = f"anthropic/{PRESETS['anthropic'].default_model}"
    agent = project.agents.get(prompt.agent if prompt else BUILD.name)
    return build_step(
        agent,
        await project.providers.get(model),
        project,
        VisibleHistory().update(branch),
        composer.workspace.editor,
    )


def _report(
    session: str | None,
    composer: RequestBuilder,
    branch: list[Entry],
    step: Step,
    request: ModelRequest,
    items: Iterable[SourceStatus],
) -> ContextReport:
    told = composer.context_state(branch)
    assert told.epoch
    return ContextReport(
        session=session,
        folder=sanitize_unicode(str(composer.project.folder)),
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
        messages=tuple(
            ReportMessage(*message_text(each), message_tokens(each)) for each in request.messages
        ),
        body=msgspec.Raw(step.provider.body(request)),
    )


def _left_out(finding: Finding, home: Path) -> SourceStatus:
    assert finding.state
    label = display_path(Path(finding.path or ""), home)
    return SourceStatus(f"file/{label}", label, finding.path, finding.state, finding.message)


def _sections_in_epoch(branch: list[Entry]) -> dict[str, list[ContextSection]]:
    sections: dict[str, list[ContextSection]] = {}
    for entry in branch:
        if isinstance(entry, Epoch):
            sections = {section.key: [section] for section in entry.baseline}
        elif isinstance(entry, ContextUpdate):
            for section in entry.sections:
                sections.setdefault(section.key, []).append(section)
    return sections

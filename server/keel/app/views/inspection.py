"""Works out what the model was sent, or will be sent. It stores nothing and calls no model."""

import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from keel.agent.definitions.agents import BUILD
from keel.agent.prompting.project_setup import all_findings
from keel.agent.steps.request_builder import RequestBuilder
from keel.agent.steps.step import Step, build_step
from keel.app.views.context_report import ContextReport, ReportMessage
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
from keel.conversation.text import estimate_tokens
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
    file: Path, builder: RequestBuilder, branch: list[Entry]
) -> list[SourceStatus]:
    """Return the local rules that apply to `file`, the nearest last."""
    rules, scope = builder.project.rules, builder.scope(branch)
    state = builder.context_state(branch)
    active = {source.key for source in rules.sources(scope)}
    samples = (sample_source(source, scope) for source in rules.for_file(file, scope))
    return [
        source_status(sample, state, sample.source.key in active) for sample in samples if sample
    ]


async def findings_for_file(
    file: Path, builder: RequestBuilder, branch: list[Entry]
) -> list[Finding]:
    real_path = file.resolve()
    findings = await all_findings(builder, branch, file)
    for item in instructions_for(real_path, builder, branch):
        if item.state == "unavailable":
            findings.append(Finding(item.path, f"This is {item.status}.", level="error"))
    return [item for item in findings if item.path and Path(item.path).resolve() == real_path]


async def source_statuses(
    builder: RequestBuilder, branch: list[Entry], *files: Path
) -> list[SourceStatus]:
    """Return the status of all sources and skipped files, as if `files` had been touched."""
    project, findings = builder.project, await all_findings(builder, branch, *files)
    scope = builder.scope(branch, await _next_step(branch, builder))
    registry, state = project.registry, builder.context_state(branch)
    scope_with_files = replace(scope, touched=(*scope.touched, *files))
    items = {
        sample.source.key: source_status(sample, state, in_scope=True)
        for sample in registry.sample(scope)
    }
    for sample in [*registry.sample(scope_with_files), *registry.dormant(scope_with_files)]:
        items.setdefault(sample.source.key, source_status(sample, state, in_scope=False))
    skipped = (_skipped_file_status(item, project.folder) for item in findings if item.state)
    return [*items.values(), *skipped]


async def report_next_request(
    session: str | None, builder: RequestBuilder, branch: list[Entry], file: Path | None
) -> ContextReport:
    files = [*await _nested_rule_files(builder.project.folder), *filter(None, [file])]
    items = await source_statuses(builder, branch, *files)
    findings = await all_findings(builder, branch, *files)
    step = await _next_step(branch, builder)
    samples = builder.sample(branch, step)
    # The preview gets its own builder, so that its unstored entries stay out of the session's.
    next_branch, preview = list(branch), builder.fresh_copy()
    for entry in preview.pending_updates(next_branch, step, samples, hold=False):
        entry.position = next_branch[-1].position + 1 if next_branch else 0
        next_branch.append(entry)
    model = step.provider.model
    cache = choose_cache_lifetime(
        VisibleHistory().update(next_branch), Ledger().update(next_branch), model, time.time()
    )
    request = preview.build_request(next_branch, step, model.system_updates, cache)
    report = _report(session, preview, next_branch, step, request, items)
    return msgspec.structs.replace(report, findings=tuple(f for f in findings if not f.state))


async def report_past_request(
    session: str | None, builder: RequestBuilder, branch: list[Entry], number: int
) -> ContextReport:
    """Rebuild an earlier request. None is stored, but each is a pure function of the log."""
    steps = [(n, e) for n, e in enumerate(branch) if isinstance(e, Reply) and e.is_completed_step]
    if not 1 <= number <= len(steps):
        raise KeelError(f"There is no step {number}: this session has taken {len(steps)}.")
    index, reply = steps[number - 1]
    before, past = branch[:index], builder.fresh_copy()
    await all_findings(builder, before)  # Finds the agents and servers that the step had.
    step = await _next_step(before, builder)
    request = replace(
        past.build_request(before, step, reply.native_updates, reply.cache), effort=reply.effort
    )
    state, items = past.context_state(before), []
    for key, sections in _sections_in_epoch(before).items():
        if key in state.snapshot and (text := "\n\n".join(section.text for section in sections)):
            label, delivery = sections[-1].label, delivery_state(key, state)
            items.append(
                SourceStatus(key, label, None, *delivery, True, estimate_tokens(text), text)
            )
    return msgspec.structs.replace(_report(session, past, before, step, request, items), sent=True)


async def _nested_rule_files(folder: Path) -> list[Path]:
    options = ["--type=rules", *(f"--type-add=rules:{name}" for name in RULE_FILE_NAMES)]
    names, _ = await list_files(folder, options)
    return [folder / name for name in sorted(names)]


async def _next_step(branch: list[Entry], builder: RequestBuilder) -> Step:
    project, prompt = builder.project, find_latest(branch, Prompt)
    providers = project.providers
    try:
        model = (
            prompt.model if prompt else providers.resolve_model_name(providers.last_picked_model())
        )
    except NotConnectedError:
        model = f"anthropic/{PRESETS['anthropic'].default_model}"
    agent = project.agents.get(prompt.agent if prompt else BUILD.name)
    provider, history = await providers.get(model), VisibleHistory().update(branch)
    return build_step(agent, provider, project, history, builder.workspace.editor)


def _report(
    session: str | None,
    builder: RequestBuilder,
    branch: list[Entry],
    step: Step,
    request: ModelRequest,
    items: Iterable[SourceStatus],
) -> ContextReport:
    state = builder.context_state(branch)
    assert state.epoch
    return ContextReport(
        session=session,
        folder=str(builder.project.folder),
        model=step.provider.model.name,
        agent=step.agent.name,
        step=state.steps + 1,
        sent=False,
        epoch=state.epochs,
        epoch_reason=state.epoch.reason,
        window=step.budget.window,
        usage=usage_by_kind(request, state.epoch.prompt),
        items=tuple(items),
        findings=(),
        system=request.system,
        tools=tuple(msgspec.json.encode(tool).decode() for tool in request.tools),
        messages=tuple(
            ReportMessage(*message_text(message), message_tokens(message))
            for message in request.messages
        ),
        body=msgspec.Raw(step.provider.body(request)),
    )


def _skipped_file_status(finding: Finding, home: Path) -> SourceStatus:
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

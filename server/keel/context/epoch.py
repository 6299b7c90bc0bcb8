"""Decides before each model call whether to send nothing, an update or a new baseline."""

from dataclasses import dataclass

import msgspec

from keel.context.registry import SourceSample
from keel.context.state import ContextState
from keel.conversation.entries import ContextSection, ContextUpdate, Epoch, SourceSnapshot
from keel.conversation.errors import KeelError
from keel.conversation.model_request import ToolSpec


@dataclass(frozen=True, slots=True)
class EpochInputs:
    """The parts of a request, besides the baseline, that stay fixed for a whole epoch."""

    folder: str
    prompt: str
    tools: tuple[ToolSpec, ...]


class RulesUnavailableError(KeelError):
    """A rule file exists but cannot be read, so an epoch cannot start."""


def reconcile(
    state: ContextState, inputs: EpochInputs, samples: list[SourceSample], hold: bool = True
) -> Epoch | ContextUpdate | None:
    """Return the entry to log, if any. It holds both text and snapshot, so they cannot diverge.

    A preview passes `hold=False`, which starts an epoch even if required sources are unavailable.
    """
    if not (reason := _reason_for_new_epoch(state, inputs)):
        try:
            return _context_update(state.snapshot, samples)
        except msgspec.ValidationError:
            reason = "a stored value no longer decodes"
    return _new_epoch(reason, inputs, [sample for sample in samples if hold or not sample.problem])


def _reason_for_new_epoch(state: ContextState, inputs: EpochInputs) -> str | None:
    if (epoch := state.epoch) is None:
        return "the session began"
    if state.compacted:
        return "the history was compacted"
    if epoch.folder != inputs.folder:
        return "the session moved to another folder"
    if epoch.prompt != inputs.prompt:
        return "the system prompt changed"
    if epoch.tools != inputs.tools:
        return "the tools changed"
    return None


def _new_epoch(reason: str, inputs: EpochInputs, samples: list[SourceSample]) -> Epoch:
    for sample in samples:
        if sample.problem and sample.source.required:
            raise RulesUnavailableError(
                f"{sample.source.label} cannot be read: {sample.problem}. Your prompt is kept, "
                "but not sent without these instructions. Fix or remove the file, then say "
                "to go on."
            )
    loaded = [sample for sample in samples if not sample.problem]
    return Epoch(
        reason=reason,
        folder=inputs.folder,
        prompt=inputs.prompt,
        tools=inputs.tools,
        baseline=tuple(_section(sample, sample.source.baseline(sample.value)) for sample in loaded),
        snapshot={sample.source.key: _snapshot(sample) for sample in loaded},
    )


def _context_update(
    snapshot: dict[str, SourceSnapshot], samples: list[SourceSample]
) -> ContextUpdate | None:
    sections: list[ContextSection] = []
    changes: dict[str, SourceSnapshot | None] = {}
    for sample in samples:
        if text := render_change(sample, snapshot.get(sample.source.key)):
            sections.append(_section(sample, text))
            changes[sample.source.key] = _snapshot(sample)
    for key in sorted(snapshot.keys() - {sample.source.key for sample in samples}):
        sections.append(snapshot[key].removal)
        changes[key] = None
    return ContextUpdate(sections=tuple(sections), snapshot=changes) if changes else None


def render_change(sample: SourceSample, previous: SourceSnapshot | None) -> str | None:
    """Return the update text for a source, or None if it is unchanged or unavailable."""
    if sample.problem or (previous and previous.value == msgspec.Raw(sample.encoded)):
        return None
    if previous is None:
        return sample.source.baseline(sample.value)
    old = msgspec.json.decode(previous.value, type=sample.source.value_type)
    return None if old == sample.value else sample.source.update(old, sample.value)


def _snapshot(sample: SourceSample) -> SourceSnapshot:
    removal = _section(sample, sample.source.removal(sample.value))
    return SourceSnapshot(msgspec.Raw(sample.encoded), removal)


def _section(sample: SourceSample, text: str) -> ContextSection:
    return ContextSection(sample.source.key, sample.source.label, text, sample.source.authority)

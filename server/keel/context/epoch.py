"""At a safe boundary, decides what the model hears: nothing, an update, or a new baseline."""

from dataclasses import dataclass

import msgspec

from keel.context.registry import SourceSample
from keel.context.state import ContextState
from keel.conversation.entries import ContextSection, ContextUpdate, Epoch, SourceSnapshot
from keel.conversation.errors import KeelError
from keel.conversation.model_request import ToolSpec


@dataclass(frozen=True, slots=True)
class EpochInputs:
    """What an epoch holds still, besides its baseline."""

    folder: str
    prompt: str
    tools: tuple[ToolSpec, ...]


class RulesUnavailableError(KeelError):
    """An epoch cannot start without rules that exist but cannot be read."""


def reconcile(
    told: ContextState, frame: EpochInputs, samples: list[SourceSample], hold: bool = True
) -> Epoch | ContextUpdate | None:
    """The entry holds the text and the snapshot, so that they are stored together or not at all.

    Without `hold`, which is for a preview, an epoch starts whatever is unavailable.
    """
    if not (reason := _reason_for_new_epoch(told, frame)):
        try:
            return _update(told.snapshot, samples)
        except msgspec.ValidationError:
            reason = "a stored value no longer decodes"
    return _begin(reason, frame, [sample for sample in samples if hold or not sample.problem])


def _reason_for_new_epoch(told: ContextState, frame: EpochInputs) -> str | None:
    if (epoch := told.epoch) is None:
        return "the session began"
    if told.compacted:
        return "the history was compacted"
    if epoch.folder != frame.folder:
        return "the session moved to another folder"
    if epoch.prompt != frame.prompt:
        return "the system prompt changed"
    if epoch.tools != frame.tools:
        return "the tools changed"
    return None


def _begin(reason: str, frame: EpochInputs, samples: list[SourceSample]) -> Epoch:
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
        folder=frame.folder,
        prompt=frame.prompt,
        tools=frame.tools,
        baseline=tuple(_section(each, each.source.baseline(each.value)) for each in loaded),
        snapshot={sample.source.key: _known(sample) for sample in loaded},
    )


def _update(
    snapshot: dict[str, SourceSnapshot], samples: list[SourceSample]
) -> ContextUpdate | None:
    sections: list[ContextSection] = []
    changes: dict[str, SourceSnapshot | None] = {}
    for sample in samples:
        if text := render_change(sample, snapshot.get(sample.source.key)):
            sections.append(_section(sample, text))
            changes[sample.source.key] = _known(sample)
    for key in sorted(snapshot.keys() - {sample.source.key for sample in samples}):
        sections.append(snapshot[key].removal)
        changes[key] = None
    return ContextUpdate(sections=tuple(sections), snapshot=changes) if changes else None


def render_change(sample: SourceSample, known: SourceSnapshot | None) -> str | None:
    """What the model would have to hear. While a source is unavailable, its last value stands."""
    if sample.problem or (known and known.value == msgspec.Raw(sample.encoded)):
        return None
    if known is None:
        return sample.source.baseline(sample.value)
    old = msgspec.json.decode(known.value, type=sample.source.value_type)
    return None if old == sample.value else sample.source.update(old, sample.value)


def _known(sample: SourceSample) -> SourceSnapshot:
    removal = _section(sample, sample.source.removal(sample.value))
    return SourceSnapshot(msgspec.Raw(sample.encoded), removal)


def _section(sample: SourceSample, text: str) -> ContextSection:
    return ContextSection(sample.source.key, sample.source.label, text, sample.source.authority)

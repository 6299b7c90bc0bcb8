"""How each source stands: whether the model has it, and since when."""

from typing import Literal

import msgspec
from msgspec import Struct

from keel.context.epoch import render_change
from keel.context.registry import SourceSample
from keel.context.state import ContextState
from keel.conversation.text import estimate_tokens, sanitize_unicode

State = Literal["baseline", "injected", "pending", "dormant", "unavailable", "shadowed", "skipped"]


class SourceStatus(Struct, frozen=True):
    """One Context Source, or one file that is left out."""

    key: str
    label: str
    path: str | None
    state: State
    status: str
    """The state in words, with its step or reason."""
    has_it: bool = False
    """The model has been given this, or an earlier form of it."""
    tokens: int = 0
    text: str = ""
    reach: str | None = None
    """For rules that apply only to some files, which ones."""


def source_status(sample: SourceSample, told: ContextState, in_scope: bool) -> SourceStatus:
    """`in_scope` is false for a source that waits for a file to be touched, or to be asked for."""
    source = sample.source
    text = "" if sample.problem else source.baseline(sample.value)
    return SourceStatus(
        source.key,
        source.label,
        sanitize_unicode(str(source.path)) if source.path else None,
        *_state_of(sample, told, in_scope),
        has_it=source.key in told.snapshot,
        tokens=estimate_tokens(text),
        text=text,
        reach=source.reach,
    )


def delivery_state(key: str, told: ContextState) -> tuple[State, str]:
    if step := told.updated_at.get(key):
        return "injected", f"injected at step {step}"
    return "baseline", "in the baseline"


def _state_of(sample: SourceSample, told: ContextState, in_scope: bool) -> tuple[State, str]:
    known = told.snapshot.get(sample.source.key)
    if sample.problem:
        kept = "; the model keeps its last text" if known else ""
        return "unavailable", f"unavailable: {sample.problem}{kept}"
    if known is None and not in_scope:
        reach = sample.source.reach
        return (
            "dormant",
            f"will load on a read or change of {reach}" if reach else "loads on demand",
        )
    if known is None:
        return "pending", "goes with the next request" if told.epoch else "will be in the baseline"
    if _has_changed(sample, told):
        return "pending", "changed; the update goes with the next request"
    return delivery_state(sample.source.key, told)


def _has_changed(sample: SourceSample, told: ContextState) -> bool:
    try:
        return render_change(sample, told.snapshot[sample.source.key]) is not None
    except msgspec.ValidationError:
        return True

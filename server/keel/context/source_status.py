"""Reports whether the model has each context source, and since which step."""

from typing import Literal

import msgspec
from msgspec import Struct

from keel.context.epoch import render_change
from keel.context.registry import SourceSample
from keel.context.state import ContextState
from keel.conversation.text import estimate_tokens

State = Literal["baseline", "injected", "pending", "dormant", "unavailable", "shadowed", "skipped"]


class SourceStatus(Struct, frozen=True):
    """The status of one context source, or of one file that was skipped."""

    key: str
    label: str
    path: str | None
    state: State
    status: str
    """The state as text for the user, with its step or reason."""
    has_it: bool = False
    """True if the model has been given this source, or an earlier version of it."""
    tokens: int = 0
    text: str = ""
    reach: str | None = None
    """A description of the files that a rule applies to, or None for all files."""


def source_status(sample: SourceSample, context: ContextState, in_scope: bool) -> SourceStatus:
    """Describe a source. `in_scope` is false if it waits for a file or for a skill to be loaded."""
    source = sample.source
    text = "" if sample.problem else source.baseline(sample.value)
    return SourceStatus(
        source.key,
        source.label,
        str(source.path) if source.path else None,
        *_current_state(sample, context, in_scope),
        has_it=source.key in context.snapshot,
        tokens=estimate_tokens(text),
        text=text,
        reach=source.reach,
    )


def delivery_state(key: str, context: ContextState) -> tuple[State, str]:
    if step := context.updated_at.get(key):
        return "injected", f"injected at step {step}"
    return "baseline", "in the baseline"


def _current_state(
    sample: SourceSample, context: ContextState, in_scope: bool
) -> tuple[State, str]:
    previous = context.snapshot.get(sample.source.key)
    if sample.problem:
        suffix = "; the model keeps its last text" if previous else ""
        return "unavailable", f"unavailable: {sample.problem}{suffix}"
    if previous is None and not in_scope:
        if reach := sample.source.reach:
            return "dormant", f"will load on a read or change of {reach}"
        return "dormant", "loads on demand"
    if previous is None:
        return (
            "pending",
            "goes with the next request" if context.epoch else "will be in the baseline",
        )
    if _has_changed(sample, context):
        return "pending", "changed; the update goes with the next request"
    return delivery_state(sample.source.key, context)


def _has_changed(sample: SourceSample, context: ContextState) -> bool:
    try:
        return render_change(sample, context.snapshot[sample.source.key]) is not None
    except msgspec.ValidationError:
        return True

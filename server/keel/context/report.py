"""What the model is given and why. The hover, the context document and the CLI all show this."""

from typing import Literal

import msgspec
from msgspec import Struct

from keel.context.epoch import change_of
from keel.context.registry import Sample
from keel.context.told import Told
from keel.conversation.text import estimate_tokens, well_formed

State = Literal["baseline", "injected", "pending", "on-read", "unavailable"]


class Item(Struct, frozen=True):
    """One Context Source."""

    key: str
    label: str
    path: str | None
    state: State
    status: str
    """The state in words, with its step or reason."""
    has_it: bool
    """The model has been given this, or an earlier form of it."""
    tokens: int
    text: str


class Report(Struct, frozen=True):
    session: str | None
    folder: str
    model: str
    agent: str
    epoch: int
    """Counted from 1; 0 before the first prompt."""
    epoch_reason: str
    window: int
    usage: dict[str, int]
    """Estimated tokens of the next request, by what they are spent on."""
    items: tuple[Item, ...]
    system: str
    notes: tuple[str, ...]


def item_of(sample: Sample, told: Told, in_scope: bool) -> Item:
    """`in_scope` is false for rules of a folder that the session has not touched."""
    source = sample.source
    known = told.snapshot.get(source.key)
    state, status = _state_of(sample, told, in_scope)
    text = "" if sample.problem else source.baseline(sample.value)
    path = well_formed(str(source.path)) if source.path else None
    tokens = estimate_tokens(text)
    return Item(source.key, source.label, path, state, status, bool(known), tokens, text)


def _state_of(sample: Sample, told: Told, in_scope: bool) -> tuple[State, str]:
    key = sample.source.key
    known = told.snapshot.get(key)
    if sample.problem:
        kept = "; the model keeps its last text" if known else ""
        return "unavailable", f"unavailable: {sample.problem}{kept}"
    if known is None and not in_scope:
        return "on-read", "will load when a file in its folder is read"
    if known is None:
        return "pending", "goes with the next request" if told.epoch else "will be in the baseline"
    if _has_changed(sample, told):
        return "pending", "changed; the update goes with the next request"
    if step := told.updated_at.get(key):
        return "injected", f"injected at step {step}"
    return "baseline", "in the baseline"


def _has_changed(sample: Sample, told: Told) -> bool:
    try:
        return change_of(sample, told.snapshot[sample.source.key]) is not None
    except msgspec.ValidationError:
        return True

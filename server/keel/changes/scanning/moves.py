"""Recognises a deleted and a created file as one that was moved."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from keel.changes.scanning.differences import Difference
from keel.changes.text_forms import Text
from keel.store.change_types import Version
from keel.store.contents import Contents, MissingContentError, content_digest

_MAX_COMPARED_PAIRS = 2500
_EMPTY = content_digest(b"")


def pair_moves(differences: list[Difference], contents: Contents) -> list[Difference]:
    """Pair files by their identity and bytes, then by their bytes, then by the lines they share."""
    deleted = {d.path: d for d in differences if d.after is None and _is_movable(d.before)}
    created = {d.path: d for d in differences if d.before is None and _is_movable(d.after)}
    sources: dict[Path, Difference] = {}

    def pair_by(key: Callable[[Difference, Version], Hashable | None]) -> None:
        candidates = defaultdict(list)
        for old in deleted.values():
            candidates[old.before and key(old, old.before)].append(old)
        for new in list(created.values()):
            if (value := new.after and key(new, new.after)) and candidates[value]:
                sources[created.pop(new.path).path] = deleted.pop(candidates[value].pop().path)

    pair_by(lambda file, version: (file.identity, version.kind, version.digest))
    pair_by(lambda _, version: version.digest != _EMPTY and (version.kind, version.digest))
    if 0 < len(deleted) * len(created) <= _MAX_COMPARED_PAIRS:
        old_lines = {path: _lines(old.before, contents) for path, old in deleted.items()}
        for new in created.values():
            lines = _lines(new.after, contents)
            scores = {
                p: len(lines & o) / (max(len(lines), len(o)) or 1) for p, o in old_lines.items()
            }
            if scores and scores[best := max(scores, key=scores.__getitem__)] >= 0.5:
                sources[new.path] = deleted[best]
                del old_lines[best]
    moved_away = {source.path for source in sources.values()}
    return [
        _as_move(sources[difference.path], difference) if difference.path in sources else difference
        for difference in differences
        if difference.path not in moved_away
    ]


def _as_move(old: Difference, new: Difference) -> Difference:
    is_ignored = old.is_ignored and new.is_ignored
    return replace(new, before=old.before, moved_from=old.path, is_ignored=is_ignored)


def _is_movable(version: Version | None) -> bool:
    return version is not None and version.kind != "folder"


def _lines(version: Version | None, contents: Contents) -> set[str]:
    with suppress(MissingContentError):
        if version and version.kind == "file" and (text := Text.of(contents.get(version.digest))):
            return {line.strip() for line in text.lines} - {""}
    return set()

"""Convert each session's journal into the change history, and drop the journal.

A journal row holds a file's text, and the regions in it that the agent wrote. Taking the regions
out, the newest first, gives the file's versions. This file imports nothing of Keel's, so that it
writes the same data whatever later versions change. Content files are named by their bytes, so a
run that is killed leaves nothing that the next one does not write again.
"""

import hashlib
import json
import os
import re
import stat
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
import peewee as pw
from msgspec import Struct
from msgspec.structs import replace
from playhouse.migrate import SchemaMigrator

_BOM = "\ufeff"
_MASK = re.compile(r"(\[hidden key\]\*{8,})")
_LINE = re.compile(r"[^\r\n]+")
_MARKED_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be")
_EDITOR_ENCODINGS = (
    *("cp1252", "latin-1", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "iso8859-2", "iso8859-15", "koi8-r", "cp866", "cp932", "euc_jp", "gbk", "big5"),
    *("cp949", "gb18030", "utf-8"),
)
_MAX_FILE_BYTES = 50 * 2**20
_MAX_NAMES = 5
_COARSEST_FILE_TIME_SECONDS = 2
_STAMP_MODIFIED_NS = 0
_EMPTY = hashlib.sha256(b"").hexdigest()
_DEAD_WRITER = "writer-journal"
"""No process has this name, so recovery reads the file to learn whether the edit was made."""
_DAMAGE = (ValueError, TypeError, LookupError, RecursionError, OverflowError, msgspec.MsgspecError)

# The casts keep a damaged value from failing as text that is not UTF-8.
_ROW = """
    SELECT CAST(state AS BLOB), CAST(before AS BLOB), CAST(after AS BLOB), CAST(body AS BLOB)
    FROM journal WHERE id = ?"""
_INDEX = """
    SELECT session_id, CAST(path AS BLOB), id FROM journal
    WHERE session_id IN (SELECT id FROM session) ORDER BY 1, 2, 3"""
_ENTRIES = """
    SELECT position, CAST(body AS BLOB) FROM entry WHERE session_id = ? ORDER BY position DESC"""
_ENTRY_TYPE = re.compile(rb'\{"type": ?"(prompt|undo|redo)"')
_ADD_CHANGE = """
    INSERT INTO change (session_id, turn, call_id, source, at, details, writer)
    VALUES (?, ?, '', ?, ?, CAST('{}' AS BLOB), ?)"""
_ADD_FILE = """
    INSERT INTO file_change (change_id, path, moved_from, at, is_pending, details)
    VALUES (?, ?, ?, ?, ?, ?)"""


class Region(Struct, frozen=True):
    id: int
    turn: int
    at: float
    """All the regions of one edit have the same time."""
    start: int
    end: int
    new: str
    """What the agent wrote. If the text has something else here, the user has edited it."""
    old: str
    kept: bool
    created: bool
    inner: list[Any]
    """The earlier regions that this one replaced, placed within `old`."""


class Track(Struct, frozen=True):
    """The body of a journal row."""

    text: str | None
    regions: list[Region]
    head: str | None
    at: float
    encoding: str = "utf-8"
    mark: str = ""
    mode: int | None = None
    disk: list[int] | None = None
    reflog: int = 0
    reencoded: bool = False


class Row(Struct, frozen=True):
    id: int
    state: str
    """The first letter of intended, applied (to a buffer only) or saved."""
    before: str | None
    after: str | None
    """These are digests of the texts, taken before any key was masked."""
    track: Track


class Step(Struct, eq=False):
    """One row of `file_change`, before it has an id."""

    session: str
    path: bytes
    source: str
    turn: int
    at: float
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    status: str = "kept"
    undone_by: int | None = None
    """The position of the undo that took it back. A redo gives it `status` again."""
    head: dict[str, Any] | None = None
    unsaved_over: list[int] | None = None
    writer: str | None = None
    moved_from: bytes | None = None


def up(migrator: SchemaMigrator, db: pw.Database) -> None:
    # Writing first takes the lock. A row without a body stands for a change that never landed.
    db.execute_sql("DELETE FROM journal WHERE body IS NULL")
    folder, steps = Path(db.database).parent, list[Step]()
    losses: dict[bytes, list[int]] = defaultdict(list)
    for session, rows in groupby(db.execute_sql(_INDEX).fetchall(), lambda row: row[0]):
        paths = {id: path for _, path, id in rows}
        undos: dict[bytes, list[tuple[int, int, int]]] = defaultdict(list)
        for position, before, after in _redoable_rows(db, session):
            if path := paths.get(before) or paths.get(after):
                undos[path].append((position, before, after))
        for path, ids in groupby(paths, paths.__getitem__):
            file = _FileConverter(session, path, folder / "contents")
            steps += file.convert(db, list(ids), undos[path])
            if file.damaged:
                losses[path] += file.damaged
    _insert(db, _with_moves(sorted(steps, key=lambda step: step.at)))
    if losses:
        _report(db, folder / "unreadable-changes.txt", losses)
    db.execute_sql("DROP TABLE journal")


def _redoable_rows(db: pw.Database, session: str) -> list[tuple[int, int, int]]:
    """Return the position and row ids of each undo that can still be redone, the newest first."""
    found, redone = [], 0
    for position, body in (cursor := db.execute_sql(_ENTRIES, (session,))):
        kind = match[1] if (match := _ENTRY_TYPE.match(body)) else None
        if kind == b"prompt":
            break
        if kind == b"undo" and not redone:
            with suppress(*_DAMAGE):  # Opening the session reports a damaged entry.
                found += [(position, int(a), int(b)) for a, b in json.loads(body).get("rows", ())]
        else:
            redone += (kind == b"redo") - (kind == b"undo")
    cursor.close()
    return found


class _FileConverter:
    """Converts one session's rows about one file."""

    def __init__(self, session: str, path: bytes, contents: Path) -> None:
        self._session, self._path, self._contents = session, path, contents
        self._converted: set[tuple[int, float]] = set()
        """A region is in several rows if it came along to another git branch."""
        self._stored: set[str] = set()
        self.damaged: list[int] = []

    def convert(
        self, db: pw.Database, ids: list[int], undos: list[tuple[int, int, int]]
    ) -> list[Step]:
        rows: dict[int, Row] = {}
        for id in ids:
            with self._noting_damage(id):
                *fields, body = db.execute_sql(_ROW, (id,)).fetchone()
                state, before, after = (field and field.decode() for field in fields)
                track = msgspec.convert(json.loads(body), Track)
                row = Row(id, state, before, after, track)
                if not self._is_failed_reversal(row, rows):
                    rows[id] = row
        undone: list[Step] = []
        for position, before, after in undos:
            with self._noting_damage(before):
                undone += self._undo(position, rows[before], rows[after])
        steps: list[Step] = []
        newest_of_each_branch = {row.track.head: row.id for row in rows.values()}
        for id in sorted(newest_of_each_branch.values(), reverse=True):
            with self._noting_damage(id):
                edits = self._edits(rows[id], lambda region: _key(region) not in self._converted)
                if edits and rows[id].state == "i" and _is_edit(rows[id], rows):
                    edits[-1].writer = _DEAD_WRITER
                steps = edits + steps
        return steps + undone

    @contextmanager
    def _noting_damage(self, id: int) -> Iterator[None]:
        try:
            yield
        except _DAMAGE:
            self.damaged.append(id)

    def _is_failed_reversal(self, row: Row, earlier: dict[int, Row]) -> bool:
        """True if a crash stopped a revert, undo or redo before it reached the file."""
        if row.state != "i" or row.before == row.after or _is_edit(row, earlier):
            return False
        return row.before == _text_digest(self._saved_text(row.track.encoding))

    def _undo(self, position: int, done: Row, undone: Row) -> list[Step]:
        if done.track.text is None:  # A row that is written again for a deleted file loses these.
            form = {name: getattr(undone.track, name) for name in ("encoding", "mark", "mode")}
            done = replace(done, track=replace(done.track, **form))
        remaining = {_key(region) for region in _every(undone.track.regions)}
        steps = self._edits(done, lambda region: _key(region) not in remaining)
        for step in steps:
            step.undone_by = position
        before, after = (self._version_maker(row)(row.track.text) for row in (done, undone))
        if before != after:
            at = max([undone.track.at, *(step.at for step in steps)])
            steps.append(Step(self._session, self._path, "undo", position, at, before, after))
        return steps

    def _edits(self, row: Row, is_wanted: Callable[[Region], bool]) -> list[Step]:
        """Return the edits that made the wanted regions, the oldest first."""
        track, version, steps = row.track, self._version_maker(row), list[Step]()
        wanted = {_key(region) for region in _every(track.regions) if is_wanted(region)}
        text, regions, at = track.text, track.regions, track.at

        # The kept part of an edit becomes a step of its own, so marks need no line numbers.
        def order(region: Region) -> tuple[float, bool, bool]:
            return region.at, _key(region) in wanted, not region.kept

        left = len(wanted)
        while regions and left > 0:
            newest = max(map(order, regions))
            text, regions = _separated(text, regions)
            chosen = [region for region in regions if order(region) == newest]
            after, text, regions = _take_out(text, regions, chosen)
            first, at = chosen[0], min(at, chosen[0].at)
            if _key(first) not in wanted:
                continue
            left -= len(chosen)
            versions = version(text), version(after)
            step = Step(self._session, self._path, "edit", first.turn, at, *versions)
            step.status = "kept" if first.kept else "pending"
            step.head = self._git_head(track, at, is_newest=not steps)
            if row.state == "a" and _is_newer_than_disk(track, at, is_newest=not steps):
                step.unsaved_over = track.disk or []
            steps.append(step)
        self._converted |= wanted
        return steps[::-1]

    def _version_maker(self, row: Row) -> Callable[[str | None], dict[str, Any] | None]:
        """Return a function that stores a text of this row as the file's bytes."""
        track = row.track
        encoding, mark = self._encoding_and_mark(track)
        errors = "surrogatepass" if encoding.startswith("utf-16") else "surrogateescape"
        unmasked = {} if _text_digest(track.text) == row.after else self._unmasked(track, encoding)
        mode = None if track.mode is None else stat.S_IMODE(track.mode)

        def version(text: str | None) -> dict[str, Any] | None:
            if text is None:
                return None
            if unmasked:
                text = _LINE.sub(lambda line: unmasked.get(line[0], line[0]), text)
            return {"digest": self._store((mark + text).encode(encoding, errors)), "mode": mode}

        return version

    def _encoding_and_mark(self, track: Track) -> tuple[str, str]:
        """A row that was made from an editor's buffer does not say how the file is encoded."""
        saved = self._saved or b""
        if track.text is not None and not track.mark:
            for encoding in _MARKED_ENCODINGS:
                if saved.startswith(_BOM.encode(encoding)):
                    return encoding, _BOM
        if not track.reencoded:
            return track.encoding, track.mark if track.encoding == "utf-8" else _BOM
        texts = [track.text or "", *(region.old + region.new for region in _every(track.regions))]
        lines = {line for text in texts for line in _LINE.findall(text) if not line.isascii()}
        saved_lines, agreement = set(saved.splitlines()), {}
        for encoding in _EDITOR_ENCODINGS:
            with suppress(UnicodeError):
                encoded = {line.encode(encoding, "surrogateescape") for line in lines}
                agreement[encoding] = len(encoded & saved_lines)
        return max(agreement, key=agreement.__getitem__), ""

    def _unmasked(self, track: Track, encoding: str) -> dict[str, str]:
        """Map each line with a masked key to the file's own line, or else leave the key out."""
        lines = set(_LINE.findall(track.text or ""))
        saved = set(_LINE.findall(self._saved_text(encoding) or ""))
        unmasked = {}
        for line in filter(_MASK.search, lines - saved):
            pattern = "".join(
                rf"\S{{{len(piece)}}}" if index % 2 else re.escape(piece)
                for index, piece in enumerate(_MASK.split(line))
            )
            matches = list(filter(re.compile(pattern).fullmatch, saved - lines))
            unmasked[line] = matches[0] if len(matches) == 1 else _MASK.sub("", line)
        return unmasked

    def _git_head(self, track: Track, at: float, is_newest: bool) -> dict[str, Any] | None:
        """Find the commit that an edit was made on. In doubt, take the earlier one."""
        if track.head is None:
            return None
        entries = [entry for entry in self._reflog if entry[0] <= track.reflog]
        if not (is_newest and track.at - at < 1):  # The reflog's times are whole seconds.
            entries = [entry for entry in entries if entry[1] + 1 <= at] or entries[:1]
        commit = entries[-1][2] if entries else None
        return {"name": track.head, "commit": commit, "reflog_size": track.reflog}

    @cached_property
    def _reflog(self) -> list[tuple[int, int, str]]:
        """Return each entry's end in bytes, its time, and the commit that HEAD moved to."""
        for folder in Path(os.fsdecode(self._path)).parents:
            if os.path.lexists(git := folder / ".git"):
                if link := _read(git):  # A worktree or a submodule has a file there.
                    git = folder / os.fsdecode(link.strip().removeprefix(b"gitdir: "))
                return _reflog_entries(git / "logs" / "HEAD")
        return []

    @cached_property
    def _saved(self) -> bytes | None:
        return _read(Path(os.fsdecode(self._path)))

    def _saved_text(self, encoding: str) -> str | None:
        with suppress(UnicodeError):
            if self._saved is not None:
                return self._saved.decode(encoding, "surrogateescape").removeprefix(_BOM)
        return None

    def _store(self, data: bytes) -> str:
        if (digest := hashlib.sha256(data).hexdigest()) not in self._stored:
            for folder in (self._contents, self._contents / digest[:2]):
                folder.mkdir(mode=0o700, exist_ok=True)
            _write_private(folder / digest[2:], zlib.compress(data, 1))
            self._stored.add(digest)
        return digest


def _key(region: Region) -> tuple[int, float]:
    return region.id, region.at


def _inner(region: Region, offset: int = 0) -> list[Region]:
    return [_shifted(inner, offset) for inner in msgspec.convert(region.inner, list[Region])]


def _shifted(region: Region, by: int) -> Region:
    return replace(region, start=region.start + by, end=region.end + by) if by else region


def _every(regions: list[Region]) -> Iterator[Region]:
    waiting = list(regions)
    while waiting:
        yield (region := waiting.pop())
        waiting += _inner(region)


def _is_edit(row: Row, rows: dict[int, Row]) -> bool:
    """True if an edit wrote the row. Keeping, reverting and redoing make no new region."""
    previous = max((other.track.at for other in rows.values() if other.id < row.id), default=0)
    return any(region.at > previous for region in row.track.regions)


def _is_newer_than_disk(track: Track, at: float, is_newest: bool) -> bool:
    margin = 0 if is_newest else _COARSEST_FILE_TIME_SECONDS
    return not track.disk or at > track.disk[_STAMP_MODIFIED_NS] / 1e9 + margin


def _separated(text: str | None, regions: list[Region]) -> tuple[str | None, list[Region]]:
    """Where one edit of the user's has run regions together, put back what the agent wrote."""
    pieces, placed, position, shift = [], list[Region](), 0, 0
    for (start, end), group in groupby(regions, lambda region: (region.start, region.end)):
        if not position <= start <= end <= len(text or ""):
            raise ValueError("A region is outside its text.")
        if len(members := list(group)) == 1:
            placed.append(_shifted(members[0], shift))
            continue
        pieces.append((text or "")[position:start])
        position, offset = end, start + shift
        for region in members:
            pieces.append(region.new)
            placed.append(replace(region, start=offset, end=offset + len(region.new)))
            offset += len(region.new)
        shift = offset - end
    separated = "".join([*pieces, (text or "")[position:]])
    return separated or (None if text is None else ""), placed


def _take_out(
    text: str | None, regions: list[Region], chosen: list[Region]
) -> tuple[str | None, str | None, list[Region]]:
    """Return the texts after and before the edit that made `chosen`, and the older regions."""
    if chosen[0].created:  # What is around it was added later.
        return chosen[0].new, chosen[0].old or None, _inner(chosen[0])
    whole, keys = text or "", set(map(_key, chosen))
    after, before, older, position, shift = [], [], list[Region](), 0, 0
    for region in regions:
        if _key(region) not in keys:
            older.append(_shifted(region, shift))
            continue
        between = whole[position : region.start]
        old, new = _ended(region.old, whole, region), _ended(region.new, whole, region)
        after += [between, new]
        before += [between, old]
        older += _inner(region, region.start + shift)
        position, shift = region.end, shift + len(old) - (region.end - region.start)
    written = "".join([*after, whole[position:]])
    return written or (None if text is None else ""), "".join([*before, whole[position:]]), older


def _ended(lines: str, text: str, region: Region) -> str:
    """Give a line ending to what was the last line of the file, and no longer is."""
    if not lines or region.end >= len(text) or lines.endswith(("\n", "\r")):
        return lines
    return lines + ("\r\n" if text[: region.end].endswith("\r\n") else "\n")


def _with_moves(steps: list[Step]) -> list[Step]:
    """Join a deletion and a creation of the same bytes in one turn."""
    waiting: dict[tuple[object, ...], Step] = {}
    latest: dict[bytes, Step] = {}
    moves: dict[tuple[object, ...], list[tuple[Step, Step]]] = defaultdict(list)
    for step in steps:
        latest[step.path], version = step, step.before or step.after
        if not version or (step.before and step.after) or version["digest"] == _EMPTY:
            continue
        key = step.session, step.turn, step.status, step.undone_by, step.writer, version["digest"]
        other = waiting.pop((*key, not step.after), None)
        if not (other and other.path != step.path and latest[other.path] is other):
            waiting[*key, bool(step.after)] = step
            continue
        undo = step.turn if step.source == "undo" else step.undone_by
        moves[step.session, undo, *sorted([step.path, other.path])].append((other, step))
    joined = set()
    for (_, position, *_), pairs in moves.items():
        # A move that was undone is joined only if the undo is the same move back.
        if position is not None and [last.source for _, last in pairs] != ["edit", "undo"]:
            continue
        for first, last in pairs:
            created, deleted = (first, last) if first.after else (last, first)
            last.before, last.after = deleted.before, created.after
            last.path, last.moved_from = created.path, deleted.path
            last.unsaved_over = None
            joined.add(first)
    return [step for step in steps if step not in joined]


def _insert(db: pw.Database, steps: list[Step]) -> None:
    now = time.time()  # Contents expire by this date, and the journal kept them for ever.
    undos: dict[tuple[str, int], int] = {}
    earlier_marks: dict[tuple[str, int], dict[int, object]] = defaultdict(dict)

    def add_change(step: Step, source: str, turn: int) -> int:
        values = step.session, turn, source, step.at, step.writer
        return int(db.execute_sql(_ADD_CHANGE, values).lastrowid)

    for step in steps:
        if step.source == "edit":
            change = add_change(step, "edit", step.turn)
        elif not (change := undos.get((step.session, step.turn), 0)):
            change = undos[step.session, step.turn] = add_change(step, "undo", step.turn)
        status = step.status if step.undone_by is None else "reverted"
        details = {"before": step.before, "after": step.after, "marks": {"status": status}}
        body = json.dumps({**details, "head": step.head, "unsaved_over": step.unsaved_over})
        values = change, step.path, step.moved_from, now, status == "pending", body.encode()
        id = db.execute_sql(_ADD_FILE, values).lastrowid
        if step.undone_by is not None:
            earlier_marks[step.session, step.undone_by][id] = {"status": step.status}
    for undo, change in undos.items():
        body = json.dumps({"earlier_marks": earlier_marks[undo]})
        db.execute_sql("UPDATE change SET details = ? WHERE id = ?", (body.encode(), change))


def _report(db: pw.Database, copy: Path, losses: dict[bytes, list[int]]) -> None:
    """Keep a copy of the rows that could not be converted, and leave a notice for the user."""
    lines = [
        path + b"\n" + row[-1] + b"\n"
        for path, ids in losses.items()
        for id in sorted(set(ids))
        for row in db.execute_sql(_ROW, (id,)).fetchall()
    ]
    _write_private(copy, b"\n".join(lines))
    names = [path.decode(errors="replace") for path in losses]
    listed = ", ".join(names[:_MAX_NAMES]) + (", …" if len(names) > _MAX_NAMES else "")
    notice = (
        f"The record of Keel's earlier changes to {listed} is damaged, so some of them cannot be "
        f"reviewed or undone. Your files are as they were. What is left of the record is in {copy}."
    )
    db.execute_sql("INSERT INTO temp.migration_notice VALUES (?)", (notice,))


@cache
def _reflog_entries(path: Path) -> list[tuple[int, int, str]]:
    entries = re.finditer(rb"(?m)^\w+ (\w+) [^\t\n]* (\d+) [-+]\d+(?:\t.*)?\n", _read(path) or b"")
    return [(entry.end(), int(entry[2]), entry[1].decode()) for entry in entries]


def _text_digest(text: str | None) -> str | None:
    if text is None:
        return None
    shown = text.replace("\r\n", "\n").removeprefix(_BOM).removesuffix("\n")
    return hashlib.sha256(shown.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES:
            return path.read_bytes()
    return None


def _write_private(path: Path, data: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(".tmp", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)

"""Tells the model when a file that it has in view was changed by another hand."""

from collections.abc import Callable, Mapping
from pathlib import Path

from keel.conversation.entries import Reminder
from keel.conversation.errors import ToolError
from keel.conversation.redaction import redact
from keel.conversation.text import sanitize_unicode
from keel.permissions.sensitive_files import is_secret_file
from keel.prompt_files import PromptFile
from keel.store.file_records import FileRecords
from keel.workspace.diffs import unified_diff
from keel.workspace.editable import to_editable
from keel.workspace.encoding import normalize_text, text_digest
from keel.workspace.files import MAX_TRACKED_BYTES, FileState, WorkspaceFiles
from keel.workspace.folders import display_path

_prompt = PromptFile("outside_changes")

_LONGEST_DIFF, _ALL_DIFFS = 2500, 8000
_MOST_NAMED = 50


class ExternalChanges:
    def __init__(self, rows: FileRecords, files: WorkspaceFiles, home: Path) -> None:
        self._rows, self._files, self._home = rows, files, home
        self._stored: dict[str, str] | None = None
        self._checked: dict[Path, tuple[str, object]] = {}
        """For each file, a digest and the version of the file that was found to have it."""

    def reset(self) -> None:
        """Another window may have run the session."""
        self._stored, self._checked = None, {}

    def pending_updates(
        self,
        seen: Mapping[Path, str],
        switched: bool,
        quiet: set[Path],
        hides: Callable[[Path], bool],
    ) -> Reminder | None:
        """`switched`: the branch has just changed. Changes to `quiet` files are told elsewhere."""
        diffs, named, now_seen = list[str](), list[str](), dict[str, str | None]()
        for path, known in seen.items():
            version = self._files.version(path)
            if self._checked.get(path) == (known, version):
                continue
            text = self._text_of(path)
            if text is None or (now := text_digest(text)) != known:
                room = min(_LONGEST_DIFF, _ALL_DIFFS - sum(map(len, diffs)))
                is_named = switched or path in quiet or hides(path)
                diff = None if is_named else self._diff(path, known, text, room)
                now_seen[sanitize_unicode(str(path))] = now if diff else None
                if not diff:
                    named += [display_path(path, self._home)] * (path not in quiet)
                    continue
                diffs.append(_prompt("diff", path=display_path(path, self._home), diff=diff))
            assert text is not None
            self._know(path, now, text)
            self._checked[path] = now, version
        if named:
            paths = ", ".join(named[:_MOST_NAMED]) + ", …" * (len(named) > _MOST_NAMED)
            diffs.append(
                _prompt("switched", paths=paths) if switched else _prompt("named", paths=paths)
            )
        return Reminder("files changed", "\n\n".join(diffs), now_seen) if now_seen else None

    def _text_of(self, path: Path) -> str | None:
        try:
            return self._files.load(path, MAX_TRACKED_BYTES).text
        except (ToolError, OSError, UnicodeError):
            return None

    def _diff(self, path: Path, known: str, text: str | None, room: int) -> str | None:
        if text is None or self._digests.get(str(path)) != known:
            return None
        texts = self._rows.known_text(str(path)), redact(text)
        before, after = (normalize_text(to_editable(FileState(path, text)).text) for text in texts)
        diff = sanitize_unicode(unified_diff(f"{before}\n", f"{after}\n"))
        return diff if len(diff) <= room else None

    def _know(self, path: Path, now: str, text: str) -> None:
        """Leave to read a secret file, or one elsewhere, covers only what was read then."""
        is_free = path.is_relative_to(self._home) and not is_secret_file(path)
        if is_free and self._digests.get(str(path)) != now:
            self._rows.save_known_text(str(path), now, redact(text))
            self._digests[str(path)] = now

    @property
    def _digests(self) -> dict[str, str]:
        if self._stored is None:
            self._stored = self._rows.known_digests()
        return self._stored

"""Tells the model when a file that it has read was changed outside Keel."""

from collections.abc import Callable, Mapping
from pathlib import Path

from keel.conversation.entries import Reminder
from keel.conversation.errors import ToolError
from keel.conversation.redaction import redact
from keel.permissions.sensitive_files import is_secret_file
from keel.prompt_files import PromptFile
from keel.store.file_records import FileRecords
from keel.workspace.diffs import unified_diff
from keel.workspace.editable import to_editable
from keel.workspace.encoding import normalize_text, text_digest
from keel.workspace.files import MAX_TRACKED_BYTES, FileState, WorkspaceFiles
from keel.workspace.folders import display_path

_prompt = PromptFile("outside_changes")

_MAX_DIFF_CHARS, _MAX_TOTAL_DIFF_CHARS = 2500, 8000
_MAX_LISTED_PATHS = 50


class ExternalChanges:
    def __init__(self, records: FileRecords, files: WorkspaceFiles, home: Path) -> None:
        self._records, self._files, self._home = records, files, home
        self._stored_digests: dict[str, str] | None = None
        self._checked: dict[Path, tuple[str, object]] = {}
        """For each file, the digest and the file version at its last check."""

    def reset(self) -> None:
        """Drop the caches, because another process may have run the session."""
        self._stored_digests, self._checked = None, {}

    def pending_updates(
        self,
        seen: Mapping[Path, str],
        branch_switched: bool,
        reported_elsewhere: set[Path],
        is_hidden: Callable[[Path], bool],
    ) -> Reminder | None:
        """Return a reminder with a diff, or else the name, of each file in `seen` that changed."""
        diffs, listed, new_digests = list[str](), list[str](), dict[str, str | None]()
        for path, seen_digest in seen.items():
            version = self._files.version(path)
            if self._checked.get(path) == (seen_digest, version):
                continue
            text = self._read_text(path)
            if text is None or (digest := text_digest(text)) != seen_digest:
                max_chars = min(_MAX_DIFF_CHARS, _MAX_TOTAL_DIFF_CHARS - sum(map(len, diffs)))
                omit_diff = branch_switched or path in reported_elsewhere or is_hidden(path)
                diff = None if omit_diff else self._diff(path, seen_digest, text, max_chars)
                new_digests[str(path)] = digest if diff else None
                if not diff:
                    if path not in reported_elsewhere:
                        listed.append(display_path(path, self._home))
                    continue
                diffs.append(_prompt("diff", path=display_path(path, self._home), diff=diff))
            assert text is not None
            self._save_text(path, digest, text)
            self._checked[path] = digest, version
        if listed:
            if len(listed) > _MAX_LISTED_PATHS:
                listed[_MAX_LISTED_PATHS:] = ["…"]
            paths = ", ".join(listed)
            if branch_switched:
                diffs.append(_prompt("switched", paths=paths))
            else:
                diffs.append(_prompt("named", paths=paths))
        return Reminder("files changed", "\n\n".join(diffs), new_digests) if new_digests else None

    def _read_text(self, path: Path) -> str | None:
        try:
            return self._files.load(path, MAX_TRACKED_BYTES).text
        except (ToolError, OSError, UnicodeError):
            return None

    def _diff(self, path: Path, seen_digest: str, text: str | None, max_chars: int) -> str | None:
        if text is None or self._digests.get(str(path)) != seen_digest:
            return None
        texts = self._records.known_text(str(path)), redact(text)
        before, after = (normalize_text(to_editable(FileState(path, text)).text) for text in texts)
        diff = unified_diff(f"{before}\n", f"{after}\n")
        return diff if len(diff) <= max_chars else None

    def _save_text(self, path: Path, digest: str, text: str) -> None:
        """Store the text for later diffs, unless each read of the file needs its own approval."""
        may_store = path.is_relative_to(self._home) and not is_secret_file(path)
        if may_store and self._digests.get(str(path)) != digest:
            self._records.save_known_text(str(path), digest, redact(text))
            self._digests[str(path)] = digest

    @property
    def _digests(self) -> dict[str, str]:
        if self._stored_digests is None:
            self._stored_digests = self._records.known_digests()
        return self._stored_digests

"""Tells the model when a file that it has read was changed, other than by its edit tools."""

from collections.abc import Callable, Mapping
from pathlib import Path

from keel.context.seen_files import SeenFiles
from keel.conversation.entries import FILES_CHANGED, Reminder
from keel.conversation.errors import ToolError
from keel.conversation.redaction import redact
from keel.permissions.sensitive_files import is_secret_file
from keel.prompt_files import PromptFile
from keel.store.known_texts import KnownTexts
from keel.workspace.diffs import unified_diff
from keel.workspace.editable import to_editable
from keel.workspace.encoding import normalize_text, text_digest
from keel.workspace.files import MAX_TRACKED_BYTES, FileState, WorkspaceFiles
from keel.workspace.folders import display_path

_prompt = PromptFile("outside_changes")

_MAX_DIFF_CHARS, _MAX_TOTAL_DIFF_CHARS = 2500, 8000
_MAX_LISTED_PATHS = 50


class ExternalChanges:
    def __init__(self, records: KnownTexts, files: WorkspaceFiles, home: Path) -> None:
        self._records, self._files, self._home = records, files, home
        self._stored_digests: dict[str, str] | None = None
        self._checked: dict[Path, tuple[str, object]] = {}
        """For each file, the digest and the file version at its last check."""

    def reset(self) -> None:
        """Drop the caches, because another process may have run the session."""
        self._stored_digests, self._checked = None, {}

    def find(self, digests: Mapping[Path, str]) -> dict[Path, str | None]:
        """Return the text, if it is readable, of each of these seen files that has changed."""
        changed: dict[Path, str | None] = {}
        for path, digest in digests.items():
            checked = digest, self._files.version(path)
            if self._checked.get(path) == checked:
                continue
            text = self._read_text(path)
            if text is None or text_digest(text) != digest:
                changed[path] = text
            else:
                self.save_text(path, digest, text)
                self._checked[path] = checked
        return changed

    def reminder(
        self,
        seen: SeenFiles,
        changed: Mapping[Path, str | None],
        branch_switched: bool,
        reported_elsewhere: set[Path],
        is_hidden: Callable[[Path], bool],
    ) -> Reminder:
        """Return a reminder with a diff, or else the name, of each file that `find` returned."""
        sections: list[str] = []
        listed: dict[str, list[str]] = {}
        digests: dict[str, str | None] = dict.fromkeys(map(str, changed))
        for path, text in changed.items():
            if path in reported_elsewhere:
                continue
            name, is_own = display_path(path, self._home), path in seen.changed_by_commands
            max_chars = min(_MAX_DIFF_CHARS, _MAX_TOTAL_DIFF_CHARS - sum(map(len, sections)))
            omit_diff = branch_switched or is_hidden(path)
            diff = None if omit_diff else self._diff(path, seen.digests[path], text, max_chars)
            if diff and text is not None:
                sections.append(_prompt("command-diff" if is_own else "diff", path=name, diff=diff))
                digests[str(path)] = digest = text_digest(text)
                self.save_text(path, digest, text)
            else:
                heading = "command-named" if is_own else "named"
                listed.setdefault("switched" if branch_switched else heading, []).append(name)
        for heading, names in listed.items():
            if len(names) > _MAX_LISTED_PATHS:
                names[_MAX_LISTED_PATHS:] = ["…"]
            sections.append(_prompt(heading, paths=", ".join(names)))
        return Reminder(FILES_CHANGED, "\n\n".join(sections), digests)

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

    def save_text(self, path: Path, digest: str, text: str) -> None:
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

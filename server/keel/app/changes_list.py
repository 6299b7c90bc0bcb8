"""Lists the files that a session has changed, as Markdown."""

from dataclasses import dataclass
from pathlib import Path

from keel.agent.changes.shell_commands import files_changed_by_commands
from keel.app.session import Session
from keel.conversation.markdown import code_span
from keel.workspace.folders import display_path


@dataclass(frozen=True, slots=True)
class ListLine:
    text: str
    file: Path | None = None
    """The file that the line links to."""


async def changes_list(session: Session) -> list[ListLine]:
    state = await session.state()

    def item(path: Path, details: str = "") -> ListLine:
        name = code_span(display_path(path, state.project.folder))
        return ListLine(f"- {name}{details}", path if path.exists() else None)

    lines = [ListLine(f"# Changes of session {session.id}"), ListLine("")]
    files = await session.changed_files()
    for file in files:
        status = f"{file.pending} to review" if file.pending else "kept"
        lines.append(item(file.path, f" {file.kind}, +{file.added} -{file.removed}, {status}"))
    if not files:
        lines.append(ListLine("No file was edited."))
    if by_commands := await files_changed_by_commands(state):
        lines += map(ListLine, ("", "## Changed while a command ran", "", "Undo leaves these.", ""))
        lines += map(item, by_commands)
    return lines

"""The files that a session has changed, as Markdown."""

from dataclasses import dataclass
from pathlib import Path

from keel.agent.changes.commands_run import changed_by_commands
from keel.agent.changes.review import ChangedFile
from keel.agent.service import Service
from keel.conversation.markdown import code_span
from keel.conversation.text import well_formed
from keel.workspace.folders import shown


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    file: Path | None = None
    """The one that it leads to."""


async def changes_document(service: Service, id: str) -> list[Line]:
    session = await service.session(id)
    files = await (await service.review(id)).files()

    def item(path: Path, words: str = "") -> Line:
        name = code_span(well_formed(shown(path, session.project.folder)))
        return Line(f"- {name}{words}", path if path.exists() else None)

    lines = [Line(f"# Changes of session {id}"), Line("")]
    lines += [item(file.path, _summary(file)) for file in files] or [Line("No file was edited.")]
    if by_commands := await changed_by_commands(session):
        lines += map(Line, ("", "## Changed while a command ran", "", "Undo leaves these.", ""))
        lines += map(item, by_commands)
    return lines


def _summary(file: ChangedFile) -> str:
    state = f"{file.pending} to review" if file.pending else "kept"
    return f" {file.kind}, +{file.added} -{file.removed}, {state}"

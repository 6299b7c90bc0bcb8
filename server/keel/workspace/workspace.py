"""What one window has open."""

from pathlib import Path

from keel.conversation.requests import Prompter
from keel.execution.executor import Executor
from keel.execution.local import LocalExecutor
from keel.workspace.editor import Editor, NoEditor
from keel.workspace.files import WorkspaceFiles
from keel.workspace.folders import containing_folder, repository_root


class Workspace:
    def __init__(self, folders: list[Path], ask: Prompter, editor: Editor | None = None) -> None:
        self.ask = ask
        self.editor: Editor = editor or NoEditor()
        self.files = WorkspaceFiles(self.editor)
        self.executor: Executor = LocalExecutor()
        user = Path.home().resolve()
        self._too_wide = {user, *user.parents}
        self.set_folders(folders)

    def set_folders(self, folders: list[Path]) -> None:
        self.folders = tuple(dict.fromkeys(folder.resolve() for folder in folders))

    def home_for(self, file: Path | None) -> Path:
        """The folder in which a session about `file` belongs."""
        file = file.resolve() if file else None
        if file and (folder := containing_folder(file, list(self.folders))):
            return folder
        if self.folders:
            return self.folders[0]
        return (repository_root(file.parent) or file.parent) if file else Path.cwd().resolve()

    def allowed_folders(self, home: Path) -> tuple[Path, ...]:
        """Where a session works unasked. One loose file does not open up the user's home folder."""
        return self.folders if home in self._too_wide else (home, *self.folders)

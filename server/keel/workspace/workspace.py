"""The folders that a front end has open, with its editor, files and executor."""

from pathlib import Path

from keel.conversation.requests import Prompter
from keel.execution.executor import Executor
from keel.execution.local import LocalExecutor
from keel.execution.sandbox.sandbox import Sandbox
from keel.workspace.editor import Editor, NoEditor
from keel.workspace.files import WorkspaceFiles
from keel.workspace.folders import containing_folder, repository_root


class Workspace:
    def __init__(self, folders: list[Path], ask: Prompter, editor: Editor | None = None) -> None:
        self.ask = ask
        self.editor: Editor = editor or NoEditor()
        self.files = WorkspaceFiles(self.editor)
        self.executor: Executor = LocalExecutor()
        self.sandbox = Sandbox(self.executor)
        self.sandbox_problems: dict[Path, str | None] = {}
        """What the probe found in each folder. None means that the sandbox works there."""
        self.full_access = False
        """True if the user has approved every command in advance, as `--yes` does."""
        user_home = Path.home().resolve()
        self._too_broad_folders = {user_home, *user_home.parents}
        self.set_folders(folders)

    async def close(self) -> None:
        await self.sandbox.close()
        self.executor.close()
        self.files.stamps.close()

    def set_folders(self, folders: list[Path]) -> None:
        self.folders = tuple(dict.fromkeys(folder.resolve() for folder in folders))

    def resolve(self, path: str | Path) -> Path:
        """Return the real path. A relative one is taken from the first folder."""
        return Path(*self.folders[:1], path).resolve()

    def meanings(self, path: str | Path) -> tuple[Path, ...]:
        """Return the real path and, if `path` is a symlink, the link's own path before it."""
        given = Path(*self.folders[:1], path)
        link = [given.parent.resolve() / given.name] if given.is_symlink() else []
        return (*link, given.resolve())

    def home_for(self, file: str | Path | None) -> Path:
        """Return the folder in which a session about `file` belongs."""
        file = self.resolve(file) if file else None
        if file and (folder := containing_folder(file, list(self.folders))):
            return folder
        if self.folders:
            return self.folders[0]
        return (repository_root(file.parent) or file.parent) if file else Path.cwd().resolve()

    def checkpoint_roots(self, home: Path) -> list[Path]:
        """Return the outermost folders in which a command's changes are recorded."""
        folders = {home, *self.folders} - self._too_broad_folders
        return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))

    def allowed_folders(self, home: Path) -> tuple[Path, ...]:
        """Return the folders that need no approval. A loose file never opens up all of `~`."""
        return self.folders if home in self._too_broad_folders else (home, *self.folders)

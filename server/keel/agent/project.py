"""Everything that is tied to one workspace folder."""

from pathlib import Path

from keel.config.loading import Json, load_settings, settings_files
from keel.config.settings import Settings
from keel.context.registry import Registry
from keel.context.sources.date import Date
from keel.context.sources.environment import Environment
from keel.context.sources.folders import Folders
from keel.context.sources.rules import Rules
from keel.conversation.errors import KeelError
from keel.providers.providers import Providers
from keel.workspace.disk import Stamp, stamp


class Project:
    def __init__(self, folder: Path, editor_settings: Json) -> None:
        self.folder = folder
        self.settings = Settings()
        self.problem: KeelError | None = None
        """Why the settings cannot be read. The last good ones stand, but no prompt runs."""
        self.notes: tuple[str, ...] = ()
        self.providers = Providers(self.settings)
        self.rules = Rules()
        facts = (Environment(), Date(), Folders())
        self.registry = Registry([lambda _: facts, self.rules])
        self._retired: list[Providers] = []
        self._watched = settings_files(folder)
        self.set_editor_settings(editor_settings)

    def set_editor_settings(self, settings: Json) -> None:
        self._editor_settings = settings
        self._stamps: list[Stamp | None] | None = None

    def refresh(self) -> None:
        """Reads the settings again if one of their files has changed."""
        stamps = [stamp(path) for path in self._watched]
        if stamps == self._stamps:
            return
        self._stamps = stamps
        try:
            loaded = load_settings(self.folder, self._editor_settings)
        except KeelError as problem:
            self.problem = problem
            return
        if loaded.settings != self.settings:
            self._retired.append(self.providers)  # A running step may still be using them.
            self.providers = Providers(loaded.settings)
        self.settings, self.notes, self.problem = loaded.settings, loaded.notes, None

    async def close(self) -> None:
        for providers in (*self._retired, self.providers):
            await providers.close()

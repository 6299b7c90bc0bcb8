"""Passes the editor's settings and workspace folders on to the core."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types

from keel.api import BackgroundTasks, ChangesUpdated, EditorSettings, Keel, Settings
from keel.lsp.client import Client, as_object
from keel.lsp.diagnostics import Diagnostics
from keel.lsp.settings_request import SECTION, SettingsRequest
from keel.lsp.uris import path_of

_KNOWN_OPTIONS = ("settings", "session")


class Configuration:
    def __init__(
        self,
        keel: Keel,
        client: Client,
        diagnostics: Diagnostics,
        request: SettingsRequest,
        tasks: BackgroundTasks,
        params: types.InitializeParams,
    ) -> None:
        self._keel, self._client, self._diagnostics = keel, client, diagnostics
        self._request, self._tasks = request, tasks
        self._options = as_object(params.initialization_options)
        self._section: Any = None
        self._misplaced = _settings_in(self._options)
        self._apply()
        if isinstance(session := self._options.get("session"), str):
            keel.sessions.make_current(session)
        uris = [folder.uri for folder in params.workspace_folders or ()]
        self._folders = _paths(uris or [params.root_uri or ""])
        if not self._folders and params.root_path:
            self._folders = [Path(params.root_path)]
        self._keel.workspace.set_folders(self._folders)

    def initialized(self) -> None:
        # Helix sends the same table as its initialization options and as its settings.
        misplaced = [key for key in self._options if key not in (*_KNOWN_OPTIONS, SECTION)]
        self._warn_of_misplaced(misplaced, "`initializationOptions.settings`")
        if SECTION in self._options:
            self._section = self._options[SECTION]
            self._apply()
        self._report_problems()
        # Some editors give settings only on request. A plugin sends them by itself.
        if self._client.has("workspace.configuration") and not self._client.is_plugin:
            self._request.send(self._set_section)
            self._subscribe_to_changes()

    def did_change(self, params: types.DidChangeConfigurationParams) -> None:
        sections = as_object(params.settings)
        if SECTION in sections:
            self._request.supersede()
            self._misplaced = _settings_in(self._options)
            self._set_section(sections[SECTION])
        elif misplaced := _settings_in(sections):
            self._misplaced = misplaced
            self._apply()
            place = f"the `{SECTION}` section of the editor's settings"
            self._warn_of_misplaced(list(misplaced), place)
        elif self._client.has("workspace.configuration"):
            self._request.send(self._set_section)

    def did_change_folders(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        removed = _paths([folder.uri for folder in params.event.removed])
        added = _paths([folder.uri for folder in params.event.added])
        self._folders = [folder for folder in self._folders if folder not in removed] + added
        self._keel.workspace.set_folders(self._folders)
        self._keel.events.emit(ChangesUpdated())
        self._diagnostics.check_all()

    def _subscribe_to_changes(self) -> None:
        if self._client.has("workspace.did_change_configuration.dynamic_registration"):
            method = types.WORKSPACE_DID_CHANGE_CONFIGURATION
            params = types.RegistrationParams([types.Registration(id=method, method=method)])
            self._tasks.start(self._client.try_request(types.CLIENT_REGISTER_CAPABILITY, params))

    def _set_section(self, settings: Any) -> None:
        self._section = settings
        self._apply()
        self._report_problems()

    def _report_problems(self) -> None:
        """Say what is wrong with the settings now, without waiting for a prompt to fail."""
        project = self._keel.project()
        if project.problem:
            self._client.show_error(str(project.problem))
        findings = project.take_new_findings()
        if errors := [str(finding) for finding in findings if finding.level == "error"]:
            self._client.show_error("\n".join(errors))
        if warnings := [str(finding) for finding in findings if finding.level == "warning"]:
            self._client.show_warning("\n".join(warnings))

    def _apply(self) -> None:
        """Pass the settings to the core, and say whether they are known to be the user's.

        Initialization options are the user's, but a section may come from the project's files.
        """
        startup, section = self._options.get("settings"), self._section
        is_from_user = self._client.is_plugin or section in (startup, self._options.get(SECTION))
        if section is not None and (self._client.is_plugin or section == startup):
            startup = None  # A plugin sends all of its settings each time.
        # Lua writes an empty table as a list. Any other wrong type is reported when it is read.
        self._keel.set_editor_settings(
            EditorSettings(section or {}, not is_from_user, startup or {}, self._misplaced)
        )
        self._diagnostics.check_all()

    def _warn_of_misplaced(self, keys: list[str], place: str) -> None:
        if keys:
            names = ", ".join(f"`{key}`" for key in keys)
            message = f"Keel has ignored {names}. Its settings belong in {place}."
            if "permission" in keys:
                message += " Deny and ask rules hold all the same."
            self._client.show_warning(message)


def _settings_in(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key in Settings.__struct_fields__}


def _paths(uris: Sequence[str]) -> list[Path]:
    return [path for uri in uris if (path := path_of(uri))]

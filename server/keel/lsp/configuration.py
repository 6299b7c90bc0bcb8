"""Passes the editor's settings and workspace folders on to the service."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from keel.api import BackgroundTasks, EditorSettings, Keel, Settings
from keel.lsp.client import Client, as_object
from keel.lsp.diagnostics import Diagnostics
from keel.lsp.settings_request import SECTION, SettingsRequest
from keel.lsp.uris import path_of

_logger = logging.getLogger(__name__)

_OPTIONS = ("settings", "session")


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
        self._is_plugin = "keel" in as_object(self._client.capabilities.experimental)
        self._options = as_object(params.initialization_options)
        self._section: Any = None
        self._misplaced = _settings_among(self._options)
        self._pass_on()
        if isinstance(session := self._options.get("session"), str):
            keel.sessions.make_current(session)
        uris = [folder.uri for folder in params.workspace_folders or ()]
        self._folders = _paths(uris or [params.root_uri or ""])
        if not self._folders and params.root_path:
            self._folders = [Path(params.root_path)]
        self._keel.workspace.set_folders(self._folders)

    def initialized(self) -> None:
        # Helix sends one table both here and as its settings.
        misplaced = [key for key in self._options if key not in (*_OPTIONS, SECTION)]
        self._warn_of(misplaced, "`initializationOptions.settings`")
        if SECTION in self._options:
            self._section = self._options[SECTION]
            self._pass_on()
        self._report_problems()
        if self._has_to_ask():
            self._request.send(self._take_section)
            self._tasks.start(self._ask_for_changes())

    def did_change(self, params: types.DidChangeConfigurationParams) -> None:
        sections = as_object(params.settings)
        if SECTION in sections:
            self._request.supersede()
            self._misplaced = _settings_among(self._options)
            self._take_section(sections[SECTION])
        elif misplaced := _settings_among(sections):
            self._misplaced = misplaced
            self._pass_on()
            self._warn_of(list(misplaced), f"the `{SECTION}` section of the editor's settings")
        elif self._client.has("workspace.configuration"):
            self._request.send(self._take_section)

    def did_change_folders(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        removed = _paths([folder.uri for folder in params.event.removed])
        added = _paths([folder.uri for folder in params.event.added])
        self._folders = [folder for folder in self._folders if folder not in removed] + added
        self._keel.workspace.set_folders(self._folders)
        self._diagnostics.check_all()

    def _has_to_ask(self) -> bool:
        """Some editors give settings only on request. A plugin chooses what it passes on."""
        can_answer = self._client.has("workspace.configuration")
        return can_answer and not self._is_plugin

    async def _ask_for_changes(self) -> None:
        client, method = self._client, types.WORKSPACE_DID_CHANGE_CONFIGURATION
        if client.has("workspace.did_change_configuration.dynamic_registration"):
            params = types.RegistrationParams([types.Registration(id=method, method=method)])
            try:
                await client.server.client_register_capability_async(params)
            except JsonRpcException as error:
                _logger.warning("The editor will not report changed settings: %s", error.message)

    def _take_section(self, settings: Any) -> None:
        self._section = settings
        self._pass_on()
        self._report_problems()

    def _report_problems(self) -> None:
        """Say what is wrong with the settings now, without waiting for a prompt to fail."""
        project = self._keel.project()
        if project.problem:
            self._client.show_message(str(project.problem), types.MessageType.Error)
        new = project.take_new_findings()
        for level, kind in (
            ("error", types.MessageType.Error),
            ("warning", types.MessageType.Warning),
        ):
            if lines := [str(finding) for finding in new if finding.level == level]:
                self._client.show_message("\n".join(lines), kind)

    def _pass_on(self) -> None:
        """What starts the server is the user's. A section may come from the project's files."""
        startup, section = self._options.get("settings"), self._section
        is_own = self._is_plugin or section in (startup, self._options.get(SECTION))
        if section is not None and (self._is_plugin or section == startup):
            startup = None  # A plugin sends all of its settings each time.
        # Lua writes an empty table as a list. Any other wrong type is reported when it is read.
        self._keel.set_editor_settings(
            EditorSettings(section or {}, not is_own, startup or {}, self._misplaced)
        )
        self._diagnostics.check_all()

    def _warn_of(self, keys: list[str], place: str) -> None:
        if keys:
            names = ", ".join(f"`{key}`" for key in keys)
            message = f"Keel has ignored {names}. Its settings belong in {place}."
            if "permission" in keys:
                message += " Deny and ask rules hold all the same."
            self._client.show_message(message, types.MessageType.Warning)


def _settings_among(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key in Settings.__struct_fields__}


def _paths(uris: Sequence[str]) -> list[Path]:
    return [path for uri in uris if (path := path_of(uri))]

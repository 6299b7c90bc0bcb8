"""The settings, providers and context sources that belong to one workspace folder."""

import os
from pathlib import Path

from keel.agent.definitions.agents import AgentFinder
from keel.agent.prompting.templates import TemplateFinder
from keel.config.findings import Finding, TrustItem
from keel.config.loading import EditorSettings, load_settings
from keel.config.settings import Settings
from keel.config.trust import TrustStore
from keel.config.worktrees import in_all_worktrees
from keel.context.folder_permissions import FolderPermissions
from keel.context.plugins import PluginFinder
from keel.context.registry import SourceRegistry
from keel.context.source import FixedFinder
from keel.context.sources.branch import GitBranchSource
from keel.context.sources.date import DateSource
from keel.context.sources.environment import EnvironmentSource
from keel.context.sources.folders import FoldersSource
from keel.context.sources.memory import MemoryFinder
from keel.context.sources.references import ReferenceFinder
from keel.context.sources.remote_rules import RemoteRuleFinder
from keel.context.sources.rules import RuleFileFinder
from keel.context.sources.skills import SkillFinder
from keel.conversation.errors import KeelError
from keel.permissions.rules import PermissionRules, parse_ruleset
from keel.providers.keys import KeyStore
from keel.providers.registry import ProviderRegistry
from keel.tools.mcp.servers import McpServers
from keel.tools.sandboxing.private_folders import scratch_folder
from keel.tools.sandboxing.survey import PathSurvey
from keel.workspace.disk import FileStamp, GetStamp, file_stamp
from keel.workspace.folders import repository_root
from keel.workspace.git import read_git_config


class Project:
    def __init__(
        self, folder: Path, editor_settings: EditorSettings | None, keys: KeyStore
    ) -> None:
        self.folder, self.trust, self._keys = folder, TrustStore(folder), keys
        self.worktree_folders = in_all_worktrees(folder)
        """This folder's path in each worktree of its repository. They share their approvals."""
        self.settings, self.permissions = Settings(), PermissionRules()
        self.findings: tuple[Finding, ...] = ()
        """What is wrong or unused in the settings."""
        self.folder_permissions = FolderPermissions()
        self.providers = ProviderRegistry(self.settings, keys)
        self.rules, self.skills = RuleFileFinder(folder), SkillFinder(folder)
        self.references = ReferenceFinder()
        self.agents, self.templates = AgentFinder(folder, keys), TemplateFinder(folder)
        self.mcp, self.memory = McpServers(folder), MemoryFinder(folder)
        self.survey = PathSurvey()
        self.scratch_folder = scratch_folder(folder)
        environment = FixedFinder(
            EnvironmentSource(), GitBranchSource(), DateSource(), FoldersSource()
        )
        # The project's own rules come last, so that they win.
        finders = [self.references, self.skills, self.agents, self.templates, self.mcp, self.memory]
        self.registry = SourceRegistry(
            [environment, PluginFinder(), *finders, RemoteRuleFinder(), self.rules]
        )
        self.declined_trust: set[TrustItem] = set()
        """Items that the user was asked to trust. This process does not ask about them again."""
        self.reported_findings: set[Finding] = set()
        self._old_providers: list[ProviderRegistry] = []
        self.set_editor_settings(editor_settings)

    @property
    def problem(self) -> KeelError | None:
        """Why a deny or ask rule cannot be enforced. The last valid settings stay in use."""
        errors = [str(finding) for finding in self.findings if finding.blocks]
        return KeelError("\n".join(errors)) if errors else None

    def set_editor_settings(self, settings: EditorSettings | None) -> None:
        self._editor_settings = settings
        self._stamps: dict[str, FileStamp | None] = {}

    def reload(self) -> None:
        self._stamps = {}
        self.refresh()

    def refresh(self, get_stamp: GetStamp = file_stamp) -> None:
        """Reload the settings if one of their files, or the set of trusted items, has changed."""
        if self._stamps and all(get_stamp(path) == stamp for path, stamp in self._stamps.items()):
            return
        loaded = load_settings(self.folder, self.trust, self._editor_settings)
        self._stamps = {
            str(path): file_stamp(path) for path in (*loaded.watched, self.trust.folder)
        }
        self.findings = loaded.findings
        if self.problem:
            return
        old, new = self.settings, loaded.settings
        if (old.provider, old.model) != (new.provider, new.model):
            self.reconnect(new)
        self.settings, self.mcp.origins = new, loaded.mcp_origins
        self.providers.endpoints()  # Looking up each provider's key registers it for redaction.
        self.permissions = PermissionRules(
            tuple(rule for layer in loaded.permissions for rule in parse_ruleset(layer)),
            tuple(rule for layer in loaded.tightening for rule in parse_ruleset(layer)),
        )

    def scripts_run_outside(self) -> list[Path]:
        """Return the workspace's paths that git's hooks and MCP servers run, with no sandbox."""
        paths = []
        if root := repository_root(self.folder):
            hooks = [
                entry.value for entry in read_git_config(root) if entry.key == "core.hookspath"
            ]
            # Husky keeps stubs in a folder named `_`, which run the scripts beside it.
            paths += [root / name.removesuffix("/_") for name in hooks[-1:]]
        for connection in self.mcp.connections.values():
            folder = self.folder / (connection.server.cwd or "")
            paths += filter(os.path.isfile, (folder / word for word in connection.server.command))
        real = (Path(os.path.realpath(path)) for path in paths)
        return [
            path for path in real if (root or self.folder) in path.parents and path != self.folder
        ]

    def reconnect(self, settings: Settings) -> None:
        self._old_providers.append(self.providers)  # A running step may still be using them.
        self.providers = ProviderRegistry(settings, self._keys)

    async def close(self) -> None:
        self.survey.close()
        await self.registry.close()
        for providers in (*self._old_providers, self.providers):
            await providers.close()

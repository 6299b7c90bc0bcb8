"""Everything that is tied to one workspace folder."""

from pathlib import Path

from keel.agent.definitions.agents import Agents
from keel.agent.prompting.templates import Templates
from keel.config.findings import Claim, Finding
from keel.config.loading import EditorSettings, load_settings
from keel.config.settings import Settings
from keel.config.trust import Trust
from keel.config.worktrees import in_all_worktrees
from keel.context.folder_rules import FolderRules
from keel.context.plugins import Plugins
from keel.context.registry import Registry
from keel.context.source import Fixed
from keel.context.sources.branch import Branch
from keel.context.sources.date import Date
from keel.context.sources.environment import Environment
from keel.context.sources.folders import Folders
from keel.context.sources.memory import Memory
from keel.context.sources.references import References
from keel.context.sources.remote_rules import RemoteRules
from keel.context.sources.rules import RuleFiles
from keel.context.sources.skills import Skills
from keel.conversation.errors import KeelError
from keel.permissions.rules import Rules, rules_in
from keel.providers.keys import Keys
from keel.providers.providers import Providers
from keel.tools.mcp.servers import McpServers
from keel.workspace.disk import Stamp, stamp


class Project:
    def __init__(self, folder: Path, editor_settings: EditorSettings | None, keys: Keys) -> None:
        self.folder, self.trust, self._keys = folder, Trust(folder), keys
        self.worktree_folders = in_all_worktrees(folder)
        """This folder's path in each worktree of its repository. They share their approvals."""
        self.settings, self.permissions = Settings(), Rules()
        self.findings: tuple[Finding, ...] = ()
        """About the settings."""
        self.folder_rules = FolderRules()
        self.providers = Providers(self.settings, keys)
        self.rules, self.skills, self.references = RuleFiles(folder), Skills(folder), References()
        self.agents, self.templates = Agents(folder, keys), Templates(folder)
        self.mcp, self.memory = McpServers(folder), Memory(folder)
        facts = Fixed(Environment(), Branch(), Date(), Folders())
        # The project's own rules come last, so that they win.
        offers = [self.references, self.skills, self.agents, self.templates, self.mcp, self.memory]
        self.registry = Registry([facts, Plugins(), *offers, RemoteRules(), self.rules])
        self.declined: set[Claim] = set()
        """Claims that the user would not trust, and is not asked about again in this window."""
        self.noticed: set[Finding] = set()
        self._retired: list[Providers] = []
        self.set_editor_settings(editor_settings)

    @property
    def problem(self) -> KeelError | None:
        """Why a deny or ask rule cannot be enforced. The last good settings stand meanwhile."""
        errors = [str(finding) for finding in self.findings if finding.blocks]
        return KeelError("\n".join(errors)) if errors else None

    def set_editor_settings(self, settings: EditorSettings | None) -> None:
        self._editor_settings = settings
        self._stamps: dict[str, Stamp | None] = {}

    def reload(self) -> None:
        self._stamps = {}
        self.refresh()

    def refresh(self) -> None:
        """Reads the settings again if one of their files, or what is trusted, has changed."""
        if self._stamps and all(stamp(path) == known for path, known in self._stamps.items()):
            return
        loaded = load_settings(self.folder, self.trust, self._editor_settings)
        self._stamps = {str(path): stamp(path) for path in (*loaded.watched, self.trust.folder)}
        self.findings = loaded.findings
        if self.problem:
            return
        old, new = self.settings, loaded.settings
        if (old.provider, old.model) != (new.provider, new.model):
            self.reconnect(new)
        self.settings, self.mcp.origins = new, loaded.mcp_origins
        self.providers.endpoints()  # Finding each provider's key is what has it hidden.
        self.permissions = Rules(
            tuple(rule for layer in loaded.permissions for rule in rules_in(layer)),
            tuple(rule for layer in loaded.tightening for rule in rules_in(layer)),
        )

    def reconnect(self, settings: Settings) -> None:
        self._retired.append(self.providers)  # A running step may still be using them.
        self.providers = Providers(settings, self._keys)

    async def close(self) -> None:
        await self.registry.close()
        for providers in (*self._retired, self.providers):
            await providers.close()

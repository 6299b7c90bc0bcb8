"""A project's MCP servers: runs those that are configured, and lists them for the model."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from keel.config.findings import Finding
from keel.config.loading import McpOrigin
from keel.config.settings import McpServer
from keel.context.source import Finder, Scope, Source, UnavailableError
from keel.conversation.text import sanitize_unicode
from keel.permissions.rules import PermissionRules, matches_wildcard
from keel.prompt_files import PromptFile
from keel.tools.mcp.client import McpClient, McpTool
from keel.tools.mcp.connection import McpConnection
from keel.tools.mcp.project_file import McpFileContents, McpProjectFile
from keel.tools.mcp.redaction import Redactor

_prompt = PromptFile("sources/mcp")

_NAMES_PER_SERVER = 8
_NAMES_IN_ALL = 32
_LONGEST_NAME = 40


class McpServers(Finder):
    def __init__(self, home: Path) -> None:
        self._home = home
        self._file, self._listed = McpProjectFile(home), McpFileContents()
        self.connections: dict[str, McpConnection] = {}
        self.origins: Mapping[str, McpOrigin] = {}
        """Where each server of the settings is defined."""
        self._running: set[McpConnection] = set()
        """Also those that are on their way out."""
        self._closed = False
        self._list = ServerList(self.connections)

    @property
    def any_configured(self) -> bool:
        """As of the last `prepare`. Decides whether the two tools are offered."""
        return bool(self.connections)

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return (self._list,) if self.connections else ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        yield from self._listed.findings
        for name, connection in self.connections.items():
            if connection.failure:
                origin = self._origin(name)
                message = f"The MCP server {name!r} failed: {connection.failure}"
                yield Finding(origin.path, sanitize_unicode(message), origin.line)

    async def prepare(self, scope: Scope) -> None:
        self._listed = self._file.read(scope)
        configured = self._listed.servers | scope.settings.mcp
        wanted = {name: server for name, server in configured.items() if server.enabled}
        for name in self.connections.keys() - wanted.keys():
            self.connections.pop(name).stop()
        for name, server in wanted.items():
            if name not in self.connections or self.connections[name].server != server:
                self._start(name, server)

    def restart_if_failed(self, name: str) -> McpConnection:
        """Starts it again if it has failed."""
        if self.connections[name].failure:
            self._start(name, self.connections[name].server)
        return self.connections[name]

    async def close(self) -> None:
        self._closed = True
        for connection in self._running:
            connection.stop()
        await asyncio.gather(*(connection.task for connection in self._running))

    def _origin(self, name: str) -> McpOrigin:
        return self._listed.origins.get(name) or self.origins.get(name) or McpOrigin()

    def _start(self, name: str, server: McpServer) -> None:
        if self._closed:
            return
        if old := self.connections.get(name):
            old.stop()
        redact = Redactor(server, self._origin(name).substituted)
        self.connections[name] = new = McpConnection(server, self._home, old, redact)
        self._running.add(new)
        new.task.add_done_callback(lambda _: self._running.discard(new))


def mcp_permission_name(server: str, tool: str) -> str:
    return _plain(f"{server}_{tool}")


def allowed_tools(server: str, link: McpClient, rules: PermissionRules) -> list[McpTool]:
    """The tools that no rule denies."""

    def is_denied(tool: McpTool) -> bool:
        permission = mcp_permission_name(server, tool.name)
        rule = rules.deciding_rule(permission, lambda rule: matches_wildcard(rule.pattern, "*"))
        return rule is not None and rule.action == "deny"

    return [tool for tool in link.tools if not is_denied(tool)]


class ServerSummary(Struct, frozen=True):
    name: str
    count: int | None
    """Of its tools. None if it has failed."""
    examples: tuple[str, ...] = ()


class ServerList(Source[tuple[ServerSummary, ...]]):
    key = "keel/mcp"
    label = "MCP server list"
    value_type = tuple[ServerSummary, ...]

    def __init__(self, connections: Mapping[str, McpConnection]) -> None:
        self._connections = connections

    def load(self, scope: Scope) -> tuple[ServerSummary, ...]:
        # What the model was last told stands meanwhile, so a restart costs no update.
        if starting := [name for name, each in self._connections.items() if each.is_starting]:
            raise UnavailableError(f"still starting: {', '.join(starting)}")
        most = min(_NAMES_PER_SERVER, _NAMES_IN_ALL // len(self._connections))
        summaries = []
        for name, connection in sorted(self._connections.items()):
            tools = (
                allowed_tools(name, connection.client, scope.permissions)
                if connection.client
                else []
            )
            examples = tuple(_plain(tool.name)[:_LONGEST_NAME] for tool in tools[:most])
            summaries.append(
                ServerSummary(name, len(tools) if connection.client else None, examples)
            )
        return tuple(summaries)

    def baseline(self, value: tuple[ServerSummary, ...]) -> str:
        return _prompt("list", servers="\n".join(map(_line, value)))


def _line(server: ServerSummary) -> str:
    if server.count is None:
        return _prompt("failed", name=server.name)
    names = [*server.examples, *["..."] * (server.count > len(server.examples))]
    return _prompt("ready", name=server.name, count=server.count, names=", ".join(names))


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)

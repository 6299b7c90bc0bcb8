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
from keel.permissions.rules import PermissionRules, matches_wildcard
from keel.prompt_files import PromptFile
from keel.tools.mcp.client import McpClient, McpTool
from keel.tools.mcp.connection import McpConnection
from keel.tools.mcp.project_file import McpFileContents, McpProjectFile
from keel.tools.mcp.redaction import Redactor

_prompt = PromptFile("sources/mcp")

_NAMES_PER_SERVER = 8
_NAMES_IN_TOTAL = 32
_MAX_NAME_CHARS = 40


class McpServers(Finder):
    def __init__(self, home: Path) -> None:
        self._home = home
        self._file, self._file_contents = McpProjectFile(home), McpFileContents()
        self.connections: dict[str, McpConnection] = {}
        self.origins: Mapping[str, McpOrigin] = {}
        """Where each server of the settings is defined."""
        self._running: set[McpConnection] = set()
        """This includes connections that were stopped but have not ended yet."""
        self._closed = False
        self._source = ServerList(self.connections)

    @property
    def any_configured(self) -> bool:
        """True if the last `prepare` found a server, in which case the MCP tools are offered."""
        return bool(self.connections)

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return (self._source,) if self.connections else ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        yield from self._file_contents.findings
        for name, connection in self.connections.items():
            if connection.failure:
                origin = self._origin(name)
                message = f"The MCP server {name!r} failed: {connection.failure}"
                yield Finding(origin.path, message, origin.line)

    async def prepare(self, scope: Scope) -> None:
        self._file_contents = self._file.read(scope)
        configured = self._file_contents.servers | scope.settings.mcp
        enabled = {name: server for name, server in configured.items() if server.enabled}
        for name in self.connections.keys() - enabled.keys():
            self.connections.pop(name).stop()
        for name, server in enabled.items():
            if name not in self.connections or self.connections[name].server != server:
                self._start(name, server)

    def restart_if_failed(self, name: str) -> McpConnection:
        if self.connections[name].failure:
            self._start(name, self.connections[name].server)
        return self.connections[name]

    async def close(self) -> None:
        self._closed = True
        for connection in self._running:
            connection.stop()
        await asyncio.gather(*(connection.task for connection in self._running))

    def _origin(self, name: str) -> McpOrigin:
        return self._file_contents.origins.get(name) or self.origins.get(name) or McpOrigin()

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
    return _safe_name(f"{server}_{tool}")


def allowed_tools(server: str, client: McpClient, rules: PermissionRules) -> list[McpTool]:
    """Return the tools that no rule denies."""

    def is_denied(tool: McpTool) -> bool:
        permission = mcp_permission_name(server, tool.name)
        rule = rules.deciding_rule(permission, lambda rule: matches_wildcard(rule.pattern, "*"))
        return rule is not None and rule.action == "deny"

    return [tool for tool in client.tools if not is_denied(tool)]


class ServerSummary(Struct, frozen=True):
    name: str
    count: int | None
    """The number of tools, or None if the server has failed."""
    examples: tuple[str, ...] = ()


class ServerList(Source[tuple[ServerSummary, ...]]):
    key = "keel/mcp"
    label = "MCP server list"
    value_type = tuple[ServerSummary, ...]

    def __init__(self, connections: Mapping[str, McpConnection]) -> None:
        self._connections = connections

    def load(self, scope: Scope) -> tuple[ServerSummary, ...]:
        # While this is unavailable the last value stays, so a restart costs no context update.
        if starting := [name for name, server in self._connections.items() if server.is_starting]:
            raise UnavailableError(f"still starting: {', '.join(starting)}")
        max_examples = min(_NAMES_PER_SERVER, _NAMES_IN_TOTAL // len(self._connections))
        summaries = []
        for name, connection in sorted(self._connections.items()):
            if not connection.client:
                summaries.append(ServerSummary(name, None))
                continue
            tools = allowed_tools(name, connection.client, scope.permissions)
            names = (_safe_name(tool.name)[:_MAX_NAME_CHARS] for tool in tools[:max_examples])
            summaries.append(ServerSummary(name, len(tools), tuple(names)))
        return tuple(summaries)

    def baseline(self, value: tuple[ServerSummary, ...]) -> str:
        return _prompt("list", servers="\n".join(map(_summary_line, value)))


def _summary_line(server: ServerSummary) -> str:
    if server.count is None:
        return _prompt("failed", name=server.name)
    names = list(server.examples)
    if server.count > len(names):
        names.append("...")
    return _prompt("ready", name=server.name, count=server.count, names=", ".join(names))


def _safe_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)

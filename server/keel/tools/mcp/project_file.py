"""Reads a project's `.mcp.json`, in Claude Code's format. Every entry needs the user's trust."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from keel.config.findings import Finding, TrustItem
from keel.config.loading import McpOrigin
from keel.config.settings import McpServer
from keel.config.trust_filter import quote_value, redact_secrets
from keel.context.source import Scope, UnavailableError
from keel.context.watched_files import WatchedFile

_NAME = ".mcp.json"
_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


@dataclass
class McpFileContents:
    servers: dict[str, McpServer] = field(default_factory=dict)
    """Only trusted servers are included."""
    origins: dict[str, McpOrigin] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


class McpProjectFile:
    def __init__(self, home: Path) -> None:
        self.path = home / _NAME
        self._file = WatchedFile(self.path, str)

    def read(self, scope: Scope) -> McpFileContents:
        """Read the file, skipping servers that the settings also define, since those win."""
        contents, path = McpFileContents(), str(self.path)
        if not self._file.exists(scope.files.stamps.get):
            return contents
        try:
            text = self._file.read(scope.files)
            entries = msgspec.json.decode(text, type=_File).servers
        except (UnavailableError, ValueError, msgspec.DecodeError, RecursionError) as error:
            return McpFileContents(findings=[Finding(path, f"Not used: {error}.", state="skipped")])
        for name, fields in entries.items():
            quoted = quote_value(name)
            line = text.partition(quoted)[0].count("\n") if quoted in text else 0
            if name in scope.settings.mcp:
                message = f"The MCP server {quoted} is not used: the settings have that name."
                contents.findings.append(Finding(path, message, line, "info"))
                continue
            try:
                entry = msgspec.convert(fields, _Entry)
                if fields.get("disabled") is True or fields.get("enabled") is False:
                    continue
                server = _to_server(entry)
            except (ValueError, msgspec.ValidationError) as error:
                message = f"The MCP server {quoted} is not used: {error}."
                contents.findings.append(Finding(path, message, line))
                continue
            if unused := [key for key in fields if key not in _KNOWN_KEYS]:
                message = f"Keel does not use {', '.join(map(quote_value, unused))} of {quoted}."
                contents.findings.append(Finding(path, message, line, "info"))
            if scope.trust.is_trusted(trust_item := _trust_item(name, entry)):
                contents.servers[name] = server
                names = (match[1] for match in _VARIABLE.finditer(quote_value(fields)))
                values = {f"${{{variable}}}": os.environ.get(variable, "") for variable in names}
                contents.origins[name] = McpOrigin(path, line, values)
            else:
                message = f"This waits for your trust: it {trust_item.what}"
                contents.findings.append(Finding(path, message, line, claim=trust_item))
        return contents


class _File(msgspec.Struct):
    servers: dict[str, Any] = msgspec.field(name="mcpServers")


class _Entry(msgspec.Struct, omit_defaults=True):
    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}


_KNOWN_KEYS = (*_Entry.__struct_fields__, "disabled", "enabled", "description")


def _trust_item(name: str, entry: _Entry) -> TrustItem:
    """Describe the entry as written, so that no variable's value is shown or stored."""
    written = msgspec.to_builtins(entry)
    masked, serialized = redact_secrets(written, ("mcp", name)), quote_value(written)
    description = f"{'runs' if entry.command else 'connects to'} the MCP server {quote_value(name)}"
    description += f": {quote_value(masked)}"
    for variable in dict.fromkeys(match[1] for match in _VARIABLE.finditer(serialized)):
        description += f"; reads the variable {quote_value(variable)}"
    if masked != written:
        description += f" (fingerprint {hashlib.sha256(serialized.encode()).hexdigest()[:24]})"
    return TrustItem(_NAME, description)


def _to_server(entry: _Entry) -> McpServer:
    return McpServer(
        command=tuple(map(_expand_variables, [entry.command, *entry.args]))
        if entry.command
        else (),
        environment={name: _expand_variables(value) for name, value in entry.env.items()},
        url=_expand_variables(entry.url) or None,
        headers={name: _expand_variables(value) for name, value in entry.headers.items()},
    )


def _expand_variables(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if default is None and name not in os.environ:
            raise ValueError(f"the variable {name} is not set")
        return os.environ.get(name) or default or ""

    return _VARIABLE.sub(value, text)

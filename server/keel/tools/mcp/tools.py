"""`mcp_find` and `mcp_call`: two fixed tools, so that no server's tools are in the prefix."""

import asyncio
import base64
import json
import re
import tempfile
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import Struct

from keel.conversation.errors import RefusedError, ToolError
from keel.conversation.parts import Media, parse_arguments
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.tools.mcp.client import McpError, McpResult, McpTool
from keel.tools.mcp.connection import McpConnection
from keel.tools.mcp.servers import allowed_tools, mcp_permission_name
from keel.tools.media import load_media, media_type
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome

_find_prompt = PromptFile("tools/mcp_find")
_prompt = PromptFile("tools/mcp_call")

MOST_FOUND = 5
MOST_IMAGES = 5
WAIT_SECONDS = 10
"""For a server that is still starting."""
_MOST_NAMED = 40
_LONGEST_DESCRIPTION = 1500


class Find(Struct):
    query: str = ""
    server: str = ""


class Call(Struct):
    server: str
    tool: str
    arguments: dict[str, Any] | str = {}
    """Gemini cannot fill an object without declared properties, and sends its JSON text."""


async def find(call: Find, context: ToolContext) -> Action:
    names = [_known(call.server, context)] if call.server else sorted(context.mcp.connections)
    connections = {name: context.mcp.connections[name] for name in names}

    async def run() -> ToolOutcome:
        await asyncio.gather(*(each.wait(WAIT_SECONDS) for each in connections.values()))
        words = re.findall(r"[^\W_]+", call.query.lower())
        found = [
            (score, name, tool)
            for name, connection in connections.items()
            if connection.client
            for tool in allowed_tools(name, connection.client, context.guard.policy.rules)
            if (score := _score(call.query, words, name, tool)) or not words
        ]
        found.sort(key=lambda each: -each[0])
        lines = [_described(name, tool) for _, name, tool in found[:MOST_FOUND]] or [
            _find_prompt("none")
        ]
        if rest := found[MOST_FOUND:]:
            named = ", ".join(tool.name for _, _, tool in rest[:_MOST_NAMED])
            lines.append(_find_prompt("more", count=len(rest), names=named))
        lines += [_not_ready(name, each) for name, each in connections.items() if not each.client]
        return ToolOutcome("\n\n".join(lines))

    return run


async def call_tool(call: Call, context: ToolContext) -> Action:
    if context.guard.policy.read_only:
        raise RefusedError(_prompt("read-only"))
    connection = context.mcp.restart_if_failed(_known(call.server, context))
    await connection.wait(WAIT_SECONDS)
    if not (link := connection.client):
        raise ToolError(_not_ready(call.server, connection))
    if not any(tool.name == call.tool for tool in link.tools):
        names = [tool.name for tool in allowed_tools(call.server, link, context.guard.policy.rules)]
        near = ", ".join(get_close_matches(call.tool, names, n=5, cutoff=0)) or "-"
        raise ToolError(_prompt("unknown-tool", server=call.server, tool=call.tool, near=near))
    permission = mcp_permission_name(call.server, call.tool)
    arguments = _as_object(call.arguments)
    detail = json.dumps(arguments, indent=2, ensure_ascii=False)
    await context.guard.authorize_or_ask(
        permission, "*", f"Call the MCP tool {permission}?", detail, "*"
    )

    async def run() -> ToolOutcome:
        try:
            result = await link.call(call.tool, arguments)
        except ConnectionError as error:
            connection.fail(str(error))
            raise ToolError(_prompt("lost", server=call.server)) from error
        except McpError as error:
            raise ToolError(str(error)) from error
        if result.failed:
            raise ToolError(result.text or _prompt("failed"))
        return await asyncio.to_thread(_output, result, permission, context.model)

    return run


MCP_FIND = Tool("mcp_find", Find, find, kind="search", read_only=True)
MCP_CALL = Tool("mcp_call", Call, call_tool)


def _as_object(arguments: dict[str, Any] | str) -> dict[str, Any]:
    try:
        parsed = parse_arguments(arguments.strip()) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise ToolError(_prompt("not-an-object"))
    return parsed


def _known(server: str, context: ToolContext) -> str:
    if server not in context.mcp.connections:
        names = ", ".join(sorted(context.mcp.connections))
        raise ToolError(_prompt("unknown-server", server=server, names=names))
    return server


def _not_ready(server: str, connection: McpConnection) -> str:
    return (
        _prompt("starting", server=server)
        if connection.is_starting
        else _prompt("down", server=server)
    )


def _score(query: str, words: list[str], server: str, tool: McpTool) -> int:
    name, about = tool.name.lower(), f"{server} {tool.description}".lower()
    return 100 * (tool.name == query) + sum(3 * (word in name) + (word in about) for word in words)


def _described(server: str, tool: McpTool) -> str:
    return _find_prompt(
        "tool",
        server=server,
        tool=tool.name,
        description=tool.description.strip()[:_LONGEST_DESCRIPTION],
        schema=json.dumps(tool.schema, ensure_ascii=False, separators=(",", ":")),
    )


def _output(result: McpResult, name: str, model: Model) -> ToolOutcome:
    """An image that cannot be shown does not fail the call, which has had its effect."""
    lines, media = [result.text], []
    for image in result.images[:MOST_IMAGES]:
        try:
            media.append(_checked(image, name, model))
        except ToolError as error:
            lines.append(str(error))
    if len(result.images) > MOST_IMAGES:
        lines.append(_prompt("too-many-images", most=MOST_IMAGES))
    return ToolOutcome("\n".join(filter(None, lines)) or _prompt("no-text"), tuple(media))


def _checked(image: str, name: str, model: Model) -> Media:
    try:
        data = base64.b64decode(image)
    except ValueError:
        data = b""
    if not (mime := media_type(data)):
        raise ToolError(_prompt("bad-image"))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "image")).write_bytes(data)
        return load_media(path, name, mime, model)

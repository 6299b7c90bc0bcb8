"""The `mcp_find` and `mcp_call` tools, which keep servers' schemas out of the cached prompt."""

import asyncio
import base64
import json
import re
from difflib import get_close_matches
from typing import Any

from msgspec import Struct

from keel.conversation.errors import RefusedError, ToolError
from keel.conversation.parts import Media, parse_arguments
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.tools.checkpoint import ProgramAction
from keel.tools.mcp.client import McpError, McpResult, McpTool
from keel.tools.mcp.connection import McpConnection
from keel.tools.mcp.servers import allowed_tools, mcp_permission_name
from keel.tools.media import media_type, prepare_media
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome

_find_prompt = PromptFile("tools/mcp_find")
_prompt = PromptFile("tools/mcp_call")

_MAX_DESCRIBED_TOOLS = 5
_MAX_IMAGES = 5
WAIT_SECONDS = 10
"""How long a search or a call waits for a server that is still starting."""
_MAX_NAMED_TOOLS = 40
_MAX_DESCRIPTION_CHARS = 1500


class Find(Struct):
    query: str = ""
    server: str = ""


class Call(Struct):
    server: str
    tool: str
    arguments: dict[str, Any] | str = {}
    """Gemini cannot fill an object without declared properties, and sends its JSON text."""


async def find(call: Find, context: ToolContext) -> Action:
    connections = dict(sorted(context.mcp.connections.items()))
    if call.server:
        connections = {call.server: connections[_check_server(call.server, context)]}

    async def run() -> ToolOutcome:
        await asyncio.gather(*(server.wait(WAIT_SECONDS) for server in connections.values()))
        words = re.findall(r"[^\W_]+", call.query.lower())
        matches = [
            (score, name, tool)
            for name, connection in connections.items()
            if connection.client
            for tool in allowed_tools(name, connection.client, context.guard.policy.rules)
            if (score := _score(call.query, words, name, tool)) or not words
        ]
        matches.sort(key=lambda match: -match[0])
        lines = [_describe_tool(name, tool) for _, name, tool in matches[:_MAX_DESCRIBED_TOOLS]]
        if not lines:
            lines.append(_find_prompt("none"))
        if rest := matches[_MAX_DESCRIBED_TOOLS:]:
            other_names = ", ".join(tool.name for _, _, tool in rest[:_MAX_NAMED_TOOLS])
            lines.append(_find_prompt("more", count=len(rest), names=other_names))
        for name, connection in connections.items():
            if not connection.client:
                lines.append(_not_ready(name, connection))
        return ToolOutcome("\n\n".join(lines))

    return run


async def call_tool(call: Call, context: ToolContext) -> Action:
    if context.guard.policy.read_only:
        raise RefusedError(_prompt("read-only"))
    connection = context.mcp.restart_if_failed(_check_server(call.server, context))
    await connection.wait(WAIT_SECONDS)
    if not (client := connection.client):
        raise ToolError(_not_ready(call.server, connection))
    if not any(tool.name == call.tool for tool in client.tools):
        allowed = allowed_tools(call.server, client, context.guard.policy.rules)
        names = [tool.name for tool in allowed]
        similar = ", ".join(get_close_matches(call.tool, names, n=5, cutoff=0)) or "-"
        raise ToolError(_prompt("unknown-tool", server=call.server, tool=call.tool, near=similar))
    permission = mcp_permission_name(call.server, call.tool)
    arguments = _as_object(call.arguments)
    detail = json.dumps(arguments, indent=2, ensure_ascii=False)
    await context.guard.authorize_or_ask(
        permission, "*", f"Call the MCP tool {permission}?", detail, "*"
    )

    async def run() -> ToolOutcome:
        try:
            result = await client.call(call.tool, arguments)
        except ConnectionError as error:
            connection.fail(str(error))
            raise ToolError(_prompt("lost", server=call.server)) from error
        except McpError as error:
            raise ToolError(str(error)) from error
        if result.failed:
            raise ToolError(result.text or _prompt("failed"))
        return await asyncio.to_thread(_to_outcome, result, permission, context.model)

    return ProgramAction(run, permission)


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


def _check_server(server: str, context: ToolContext) -> str:
    if server not in context.mcp.connections:
        names = ", ".join(sorted(context.mcp.connections))
        raise ToolError(_prompt("unknown-server", server=server, names=names))
    return server


def _not_ready(server: str, connection: McpConnection) -> str:
    if connection.is_starting:
        return _prompt("starting", server=server)
    return _prompt("down", server=server)


def _score(query: str, words: list[str], server: str, tool: McpTool) -> int:
    name, description = tool.name.lower(), f"{server} {tool.description}".lower()
    score = 100 if tool.name == query else 0
    score += sum(3 for word in words if word in name)
    return score + sum(1 for word in words if word in description)


def _describe_tool(server: str, tool: McpTool) -> str:
    return _find_prompt(
        "tool",
        server=server,
        tool=tool.name,
        description=tool.description.strip()[:_MAX_DESCRIPTION_CHARS],
        schema=json.dumps(tool.schema, ensure_ascii=False, separators=(",", ":")),
    )


def _to_outcome(result: McpResult, name: str, model: Model) -> ToolOutcome:
    """Convert an MCP server's result into text and images for the model.

    An image that cannot be shown does not fail the call, which has had its effect.
    """
    lines, media = [result.text], []
    for image in result.images[:_MAX_IMAGES]:
        try:
            media.append(_decode_image(image, name, model))
        except ToolError as error:
            lines.append(str(error))
    if len(result.images) > _MAX_IMAGES:
        lines.append(_prompt("too-many-images", most=_MAX_IMAGES))
    return ToolOutcome("\n".join(filter(None, lines)) or _prompt("no-text"), tuple(media))


def _decode_image(image: str, name: str, model: Model) -> Media:
    try:
        data = base64.b64decode(image)
    except ValueError:
        data = b""
    if not (mime := media_type(data)):
        raise ToolError(_prompt("bad-image"))
    return prepare_media(Media(name, mime, data), model)

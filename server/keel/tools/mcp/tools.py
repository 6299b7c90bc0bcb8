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
from keel.providers.model import Model
from keel.tools.mcp.connection import Connection
from keel.tools.mcp.link import RemoteTool, Result, ServerError
from keel.tools.mcp.servers import permission_for, usable
from keel.tools.media import load_media, media_type
from keel.tools.tool import Action, Output, Tool, ToolContext
from keel.wording import Wording

_say_find = Wording("tools/mcp_find")
_say = Wording("tools/mcp_call")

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

    async def run() -> Output:
        await asyncio.gather(*(each.wait(WAIT_SECONDS) for each in connections.values()))
        words = re.findall(r"[^\W_]+", call.query.lower())
        found = [
            (score, name, tool)
            for name, connection in connections.items()
            if connection.link
            for tool in usable(name, connection.link, context.guard.policy.rules)
            if (score := _score(call.query, words, name, tool)) or not words
        ]
        found.sort(key=lambda each: -each[0])
        lines = [_described(name, tool) for _, name, tool in found[:MOST_FOUND]] or [
            _say_find("none")
        ]
        if rest := found[MOST_FOUND:]:
            named = ", ".join(tool.name for _, _, tool in rest[:_MOST_NAMED])
            lines.append(_say_find("more", count=len(rest), names=named))
        lines += [_not_ready(name, each) for name, each in connections.items() if not each.link]
        return Output("\n\n".join(lines))

    return run


async def call_tool(call: Call, context: ToolContext) -> Action:
    if context.guard.policy.read_only:
        raise RefusedError(_say("read-only"))
    connection = context.mcp.revived(_known(call.server, context))
    await connection.wait(WAIT_SECONDS)
    if not (link := connection.link):
        raise ToolError(_not_ready(call.server, connection))
    if not any(tool.name == call.tool for tool in link.tools):
        names = [tool.name for tool in usable(call.server, link, context.guard.policy.rules)]
        near = ", ".join(get_close_matches(call.tool, names, n=5, cutoff=0)) or "-"
        raise ToolError(_say("unknown-tool", server=call.server, tool=call.tool, near=near))
    permission = permission_for(call.server, call.tool)
    arguments = _as_object(call.arguments)
    detail = json.dumps(arguments, indent=2, ensure_ascii=False)
    await context.guard.permit(permission, "*", f"Call the MCP tool {permission}?", detail, "*")

    async def run() -> Output:
        try:
            result = await link.call(call.tool, arguments)
        except ConnectionError as error:
            connection.fail(str(error))
            raise ToolError(_say("lost", server=call.server)) from error
        except ServerError as error:
            raise ToolError(str(error)) from error
        if result.failed:
            raise ToolError(result.text or _say("failed"))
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
        raise ToolError(_say("not-an-object"))
    return parsed


def _known(server: str, context: ToolContext) -> str:
    if server not in context.mcp.connections:
        names = ", ".join(sorted(context.mcp.connections))
        raise ToolError(_say("unknown-server", server=server, names=names))
    return server


def _not_ready(server: str, connection: Connection) -> str:
    return (
        _say("starting", server=server) if connection.is_starting else _say("down", server=server)
    )


def _score(query: str, words: list[str], server: str, tool: RemoteTool) -> int:
    name, about = tool.name.lower(), f"{server} {tool.description}".lower()
    return 100 * (tool.name == query) + sum(3 * (word in name) + (word in about) for word in words)


def _described(server: str, tool: RemoteTool) -> str:
    return _say_find(
        "tool",
        server=server,
        tool=tool.name,
        description=tool.description.strip()[:_LONGEST_DESCRIPTION],
        schema=json.dumps(tool.schema, ensure_ascii=False, separators=(",", ":")),
    )


def _output(result: Result, name: str, model: Model) -> Output:
    """An image that cannot be shown does not fail the call, which has had its effect."""
    lines, media = [result.text], []
    for image in result.images[:MOST_IMAGES]:
        try:
            media.append(_checked(image, name, model))
        except ToolError as error:
            lines.append(str(error))
    if len(result.images) > MOST_IMAGES:
        lines.append(_say("too-many-images", most=MOST_IMAGES))
    return Output("\n".join(filter(None, lines)) or _say("no-text"), tuple(media))


def _checked(image: str, name: str, model: Model) -> Media:
    try:
        data = base64.b64decode(image)
    except ValueError:
        data = b""
    if not (mime := media_type(data)):
        raise ToolError(_say("bad-image"))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "image")).write_bytes(data)
        return load_media(path, name, mime, model)

"""The only module that imports the MCP SDK. The import is slow, so do it in a thread."""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO, cast

import anyio
import httpx2
import mcp
import mcp_types as types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from keel.config.settings import McpServer
from keel.execution.watchdog import Watchdog, self_registering_command, survives_shell
from keel.prompt_files import PromptFile
from keel.providers.sdks.http import DIRECT_TO_LOOPBACK
from keel.tools.mcp.client import McpClient, McpError, McpResult, McpTool
from keel.tools.mcp.redaction import Redactor
from keel.workspace.folders import absolute_path

_prompt = PromptFile("tools/mcp_call")

START_SECONDS = 60
_STDERR_SHOWN_CHARS = 300
_STDERR_READ_BYTES = 65_536


async def run_connection(
    server: McpServer,
    home: Path,
    on_connected: Callable[[McpClient], None],
    stop: asyncio.Event,
    redact: Redactor,
) -> None:
    """Keep the connection open until `stop` is set, or raise `McpError`.

    Cancelling the task instead could interrupt the SDK while it ends the child process.
    """
    starting = anyio.CancelScope(deadline=anyio.current_time() + START_SECONDS)
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda _: starting.cancel())
    with tempfile.NamedTemporaryFile("a+", encoding="utf-8", errors="replace") as stderr:
        try:
            with starting:
                async with AsyncExitStack() as stack:
                    client = await _connect(server, home, stderr, stack)
                    tools = await _list_tools(client)
                    starting.deadline = float("inf")
                    call = partial(_call, client, server.timeout / 1000, redact)
                    on_connected(McpClient(tools, call))
                    await anyio.sleep_forever()
            if not stop.is_set():
                raise TimeoutError(f"no answer in {START_SECONDS} seconds")
        except Exception as error:  # Transports raise many kinds, alone and in groups.
            raise McpError(redact(_cause(error)) + _stderr_tail(stderr, redact)) from error
        finally:
            stopping.cancel()


async def _connect(
    server: McpServer, home: Path, stderr: IO[str], stack: AsyncExitStack
) -> mcp.Client:
    if bool(server.command) == bool(server.url):
        raise ValueError("it needs either a `command` or a `url`")
    if server.url:
        timeout = httpx2.Timeout(None, connect=10)
        http = httpx2.AsyncClient(
            headers=server.headers, timeout=timeout, mounts=DIRECT_TO_LOOPBACK
        )
        await stack.enter_async_context(http)
        transport = streamable_http_client(server.url, http_client=http)
    else:
        # Without a watchdog, the server still sees its input close when Keel is killed.
        pipe = stack.enter_context(Watchdog()).pipe if survives_shell(server.environment) else None
        command = list(server.command)
        if pipe:
            command = self_registering_command(command, 2, stderr.name)
        # The SDK passes on only a few of Keel's variables, such as PATH and HOME, and no keys.
        process = mcp.StdioServerParameters(
            command=command[0],
            args=command[1:],
            env=server.environment,
            cwd=absolute_path(server.cwd or ".", home),
        )
        transport = stdio_client(process, cast(TextIO, pipe or stderr))
    return await stack.enter_async_context(mcp.Client(transport))


async def _list_tools(client: mcp.Client) -> tuple[McpTool, ...]:
    tools: dict[str, McpTool] = {}
    cursor, more = None, client.server_capabilities.tools is not None
    while more:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            tools[tool.name] = McpTool(tool.name, tool.description or "", tool.input_schema)
        more = bool(cursor := page.next_cursor)
    return tuple(tools[name] for name in sorted(tools))


async def _call(
    client: mcp.Client, seconds: float, redact: Redactor, tool: str, arguments: dict[str, Any]
) -> McpResult:
    try:
        result = await client.call_tool(tool, arguments, read_timeout_seconds=seconds)
    except mcp.RequestTimeoutError:
        raise McpError(_prompt("timed-out", seconds=f"{seconds:g}")) from None
    except (mcp.ConnectionClosedError, mcp.SessionNotFoundError) as error:
        raise ConnectionError(redact(_cause(error))) from error
    except Exception as error:  # Such as a result that does not fit the tool's own schema.
        raise McpError(redact(_cause(error))) from error
    images = tuple(block.data for block in result.content if isinstance(block, types.ImageContent))
    texts = [_to_text(block) for block in result.content if block.type != "image"]
    # A server is meant to repeat structured content as text, and once is enough.
    has_text = any(isinstance(block, types.TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(texts)
    return McpResult(redact(text) if result.is_error else text, images, result.is_error)


def _to_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return str(uri)
    return _prompt("left-out", kind=block.type)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


def _stderr_tail(stderr: IO[str], redact: Redactor) -> str:
    """Redact before cutting, since the end of a secret would no longer be recognised."""
    stderr.seek(max(stderr.seek(0, os.SEEK_END) - _STDERR_READ_BYTES, 0))
    tail = " ".join(redact(stderr.read()).split())[-_STDERR_SHOWN_CHARS:]
    return f"; its last output: {tail}" if tail else ""

"""A real MCP server, on stdio, or on HTTP given the descriptor of a listening socket."""

import io
import os
import socket
import sys
import time
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from PIL import Image as Pillow

server = MCPServer("test")


@server.tool()
def add(a: int, b: int) -> int:
    """Sums two numbers."""
    return a + b


@server.tool()
def erase(path: str) -> str:
    Path(path).unlink()
    return "erased"


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool()
def picture() -> Image:
    Pillow.new("RGB", (4, 4)).save(data := io.BytesIO(), "png")
    return Image(data=data.getvalue(), format="png")


@server.tool()
async def hang() -> str:
    Path("hanging").touch()
    try:
        await anyio.sleep_forever()
    finally:
        Path("cancelled").touch()


@server.tool()
def die() -> str:
    os._exit(1)


if __name__ == "__main__":
    Path("pid").write_text(str(os.getpid()))
    while (gate := os.environ.get("GATE")) and not Path(gate).exists():
        time.sleep(0.01)
    for number in range(int(os.environ.get("MORE", "0"))):
        server.add_tool(add, name=f"look_up_record_{number}")
    if sys.argv[1:]:
        config = uvicorn.Config(server.streamable_http_app(), log_level="error")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()

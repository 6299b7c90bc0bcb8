"""Placeholder."""

from msgspec import Struct

from keel.tools.tool import Output, Tool, ToolContext


class Arguments(Struct):
    text: str


async def run(arguments: Arguments, context: ToolContext) -> Output:
    raise NotImplementedError


MCP_FIND = Tool("mcp_find", Arguments, run)
MCP_CALL = Tool("mcp_call", Arguments, run)

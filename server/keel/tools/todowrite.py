"""Placeholder."""

from msgspec import Struct

from keel.tools.tool import Output, Tool, ToolContext


class Arguments(Struct):
    text: str


async def run(arguments: Arguments, context: ToolContext) -> Output:
    raise NotImplementedError


TODOWRITE = Tool("todowrite", Arguments, run)

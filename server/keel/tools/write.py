"""The `write` tool: creates a file, or replaces all of one."""

from pathlib import Path

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.tools.editing.changing import change_file
from keel.tools.paths import located
from keel.tools.tool import Output, Tool, ToolContext
from keel.wording import Wording
from keel.workspace.encoding import BOM, digest
from keel.workspace.line_ends import line_end_at, with_line_end

_say = Wording("tools/write")


class Arguments(Struct, rename="camel"):
    file_path: str
    content: str


async def write(arguments: Arguments, context: ToolContext) -> Output:
    path = located(arguments.file_path, context)
    return await change_file(
        context, path, lambda text: written(context, path, text, arguments.content)
    )


def written(context: ToolContext, path: Path, text: str | None, content: str) -> tuple[str, str]:
    """`content` in the style of the `text` that it replaces, and a word to the model."""
    name = context.shown(path)
    if text is None:
        return content, _say("created", path=name)
    if text and context.briefing.seen.get(path.resolve()) != digest(text):
        raise ToolError(_say("unread", path=name))
    mark = BOM * text.startswith(BOM)
    styled = mark + with_line_end(content.removeprefix(BOM), line_end_at(text, 0))
    return styled if text else content, _say("replaced", path=name)


WRITE = Tool("write", Arguments, write)

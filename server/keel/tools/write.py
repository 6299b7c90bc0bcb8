"""The `write` tool: creates a file, or replaces all of one."""

from pathlib import Path

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.tools.editing.changing import Planned, authorize_changes, load_for_change, rewritten
from keel.tools.paths import located
from keel.tools.tool import Action, Tool, ToolContext, argument, path_arguments
from keel.wording import Wording
from keel.workspace.diffs import lines_of
from keel.workspace.encoding import BOM, digest
from keel.workspace.files import FileState
from keel.workspace.line_ends import line_end_at, with_line_end
from keel.workspace.line_matching import changed_blocks

_say = Wording("tools/write")


class Arguments(Struct, rename="camel"):
    file_path: str
    content: str


async def write(arguments: Arguments, context: ToolContext) -> Action:
    path = located(arguments.file_path, context)
    [state] = await load_for_change(context, path)
    change, message = await replacement(context, path, state, arguments.content)
    return await authorize_changes(context, [change], message)


async def replacement(
    context: ToolContext, path: Path, state: FileState, content: str
) -> tuple[Planned, str]:
    """Plan to make `content` the whole file. Returns the change, and a message for the model."""
    name = context.shown(path)
    if state.text and not context.briefing.seen.knows_whole(state.path, digest(state.text)):
        raise ToolError(_say("unread", path=name))
    message = _say("created", path=name) if state.text is None else _say("replaced", path=name)
    text, _ = await rewritten(state, lambda old: (_in_the_style_of(old, content), None))
    return Planned(path, state, text), message


def _in_the_style_of(old: str, content: str) -> str:
    """Keep what the model cannot see: the byte-order mark, and the end of each unchanged line."""
    if not old:
        return content
    mark = BOM if old.startswith(BOM) else ""
    old, content = old.removeprefix(BOM), with_line_end(content.removeprefix(BOM), "\n")
    if old.count("\r\n") in (0, old.count("\n")):
        return mark + with_line_end(content, line_end_at(old, 0))
    old_lines, new_lines = lines_of(old), lines_of(content)
    end = line_end_at(old, 0)
    lines: list[str] = []
    position = 0
    for block in changed_blocks([with_line_end(line, "\n") for line in old_lines], new_lines):
        lines += old_lines[position : block.old_start]
        lines += [with_line_end(line, end) for line in new_lines[block.new_start : block.new_end]]
        position = block.old_end
    return "".join([mark, *lines, *old_lines[position:]])


WRITE = Tool(
    "write",
    Arguments,
    write,
    kind="edit",
    title=argument("filePath"),
    paths=path_arguments("filePath"),
)

"""The `write` tool: creates a file, or replaces all of one."""

from pathlib import Path

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.editing.file_changes import (
    PlannedChange,
    apply_rewrite,
    authorize_changes,
    load_for_change,
)
from keel.tools.paths import file_tool_path
from keel.tools.tool import Action, Tool, ToolContext, argument, path_arguments
from keel.workspace.diffs import split_keeping_ends
from keel.workspace.encoding import BOM, text_digest
from keel.workspace.files import FileState
from keel.workspace.line_endings import line_ending_at, with_line_ending
from keel.workspace.line_matching import changed_blocks

_prompt = PromptFile("tools/write")


class Arguments(Struct, rename="camel"):
    file_path: str
    content: str


async def write(arguments: Arguments, context: ToolContext) -> Action:
    path = await file_tool_path(arguments.file_path, context)
    [state] = await load_for_change(context, path)
    change, message = await plan_overwrite(context, path, state, arguments.content)
    return await authorize_changes(context, [change], message)


async def plan_overwrite(
    context: ToolContext, path: Path, state: FileState, content: str
) -> tuple[PlannedChange, str]:
    """Plan to make `content` the whole file. Returns the change, and a message for the model."""
    name = context.display_path(path)
    if state.text and not context.view.seen.has_seen_all(state.path, text_digest(state.text)):
        raise ToolError(_prompt("unread", path=name))
    text, _ = await apply_rewrite(state, lambda old: (_keep_file_style(old, content), None))
    change = PlannedChange(path, state, text)
    if state.text is None:
        return change, _prompt("created", path=name)
    return change, _prompt("replaced", path=name)


def _keep_file_style(old: str, content: str) -> str:
    """Keep what the model cannot see: the byte-order mark, and the end of each unchanged line."""
    if not old:
        return content
    bom = BOM if old.startswith(BOM) else ""
    old, content = old.removeprefix(BOM), with_line_ending(content.removeprefix(BOM), "\n")
    if old.count("\r\n") in (0, old.count("\n")):
        return bom + with_line_ending(content, line_ending_at(old, 0))
    old_lines, new_lines = split_keeping_ends(old), split_keeping_ends(content)
    end = line_ending_at(old, 0)
    lines: list[str] = []
    position = 0
    for block in changed_blocks([with_line_ending(line, "\n") for line in old_lines], new_lines):
        lines += old_lines[position : block.old_start]
        added = new_lines[block.new_start : block.new_end]
        lines += [with_line_ending(line, end) for line in added]
        position = block.old_end
    return "".join([bom, *lines, *old_lines[position:]])


WRITE = Tool(
    "write",
    Arguments,
    write,
    kind="edit",
    title=argument("filePath"),
    paths=path_arguments("filePath"),
)

"""The `edit` tool: replaces one piece of text in a file."""

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.editing.file_changes import (
    PlannedChange,
    apply_rewrite,
    authorize_changes,
    load_for_change,
)
from keel.tools.editing.match_hints import describe_closest_lines, describe_matches
from keel.tools.editing.matching import SearchableText, TextMatch
from keel.tools.editing.replacement import Replacement, add_loose_match_note
from keel.tools.paths import file_tool_path
from keel.tools.tool import Action, Tool, ToolContext, argument, path_arguments
from keel.workspace.encoding import BOM

_prompt = PromptFile("tools/edit")


class Arguments(Struct, rename="camel"):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False


async def edit(arguments: Arguments, context: ToolContext) -> Action:
    path = await file_tool_path(arguments.file_path, context)
    name = context.display_path(path)
    [state] = await load_for_change(context, path)
    if state.text is None:
        raise ToolError(_prompt("missing", path=name))
    old, new = arguments.old_string, arguments.new_string
    text, message = await apply_rewrite(
        state, lambda text: replace_text(text, old, new, name, arguments.replace_all)
    )
    return await authorize_changes(context, [PlannedChange(path, state, text)], message)


def replace_text(
    text: str, old: str, new: str, name: str, replace_all: bool = False
) -> tuple[str, str]:
    """Return the new text and a message for the model."""
    if old.startswith(BOM) and text.startswith(BOM):
        old, new = old.removeprefix(BOM), new.removeprefix(BOM)
    if not old:
        raise ToolError(_prompt("empty-old"))
    original = SearchableText(text)
    if not (matches := original.find(old)):
        nearest = describe_closest_lines(original.text, old)
        raise ToolError(_prompt("no-match", path=name, nearest=nearest))
    if len(matches) > 1 and not replace_all:
        places = describe_matches(original.text, matches)
        raise ToolError(_prompt("ambiguous", path=name, count=len(matches), places=places))
    replacement = Replacement(old, new)
    splices = [replacement.splice_at(original.text, match) for match in _without_overlaps(matches)]
    if (after := original.with_splices(splices)) == text:
        raise ToolError(_prompt("same"))
    message = _prompt("done", path=name)
    if len(splices) > 1:
        message = _prompt("done-many", path=name, count=len(splices))
    return after, add_loose_match_note(message, replacement.differences)


def _without_overlaps(matches: list[TextMatch]) -> list[TextMatch]:
    """Drop each match that overlaps an earlier one."""
    kept = matches[:1]
    for match in matches[1:]:
        if match.start >= kept[-1].end:
            kept.append(match)
    return kept


EDIT = Tool(
    "edit",
    Arguments,
    edit,
    kind="edit",
    title=argument("filePath"),
    paths=path_arguments("filePath"),
)

"""The `edit` tool: replaces one piece of text in a file."""

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.tools.editing.changing import Planned, authorize_changes, load_for_change, rewritten
from keel.tools.editing.fitting import Replacement, noting
from keel.tools.editing.matching import Match, Original
from keel.tools.editing.nearest import nearest, places
from keel.tools.paths import located
from keel.tools.tool import Action, Tool, ToolContext, argument, path_arguments
from keel.wording import Wording
from keel.workspace.encoding import BOM

_say = Wording("tools/edit")


class Arguments(Struct, rename="camel"):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False


async def edit(arguments: Arguments, context: ToolContext) -> Action:
    path = located(arguments.file_path, context)
    name = context.shown(path)
    [state] = await load_for_change(context, path)
    if state.text is None:
        raise ToolError(_say("missing", path=name))
    old, new, every = arguments.old_string, arguments.new_string, arguments.replace_all
    text, message = await rewritten(state, lambda text: edited(text, old, new, name, every))
    return await authorize_changes(context, [Planned(path, state, text)], message)


def edited(text: str, old: str, new: str, name: str, every: bool = False) -> tuple[str, str]:
    """The new text, and a word to the model."""
    if old.startswith(BOM) and text.startswith(BOM):
        old, new = old.removeprefix(BOM), new.removeprefix(BOM)
    if not old:
        raise ToolError(_say("empty-old"))
    original = Original(text)
    if not (matches := original.find(old)):
        raise ToolError(_say("no-match", path=name, nearest=nearest(original.text, old)))
    if len(matches) > 1 and not every:
        shown = places(original.text, matches)
        raise ToolError(_say("ambiguous", path=name, count=len(matches), places=shown))
    replacement = Replacement(old, new)
    splices = [replacement.at(original.text, match) for match in _apart(matches)]
    if (after := original.with_splices(splices)) == text:
        raise ToolError(_say("same"))
    many = _say("done-many", path=name, count=len(splices))
    said = many if len(splices) > 1 else _say("done", path=name)
    return after, noting(said, replacement.differences)


def _apart(matches: list[Match]) -> list[Match]:
    """Of those that overlap, the first."""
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

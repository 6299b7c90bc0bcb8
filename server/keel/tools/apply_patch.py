"""The `apply_patch` tool: adds, changes, moves and deletes files, all or none."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.tools.editing.changing import Planned, authorize_changes, load_for_change, rewritten
from keel.tools.editing.fitting import noting
from keel.tools.editing.patch_hunks import patched
from keel.tools.editing.patch_syntax import Add, Delete, Operation, Update, parse, paths_in
from keel.tools.paths import located
from keel.tools.remove import deletion, move
from keel.tools.tool import Action, RawArguments, Tool, ToolContext
from keel.tools.write import replacement
from keel.wording import Wording
from keel.workspace.files import FileState

_say = Wording("tools/apply_patch")


class Arguments(Struct, rename="camel"):
    patch_text: str


async def apply_patch(arguments: Arguments, context: ToolContext) -> Action:
    operations = parse(arguments.patch_text)
    named = [_paths(operation, context) for operation in operations]
    paths = [path for each in named for path in each]
    [(commonest, count)] = Counter(path.resolve() for path in paths).most_common(1)
    if count > 1:
        raise ToolError(_say("twice", path=context.shown(commonest)))
    states = dict(zip(paths, await load_for_change(context, *paths), strict=True))
    try:
        plans = [
            await _plan(*pair, states, context) for pair in zip(operations, named, strict=True)
        ]
    except ToolError as problem:
        raise ToolError(_say("not-applied", problem=problem)) from None
    planned = [each for plan, _ in plans for each in plan]
    return await authorize_changes(context, planned, "\n".join(said for _, said in plans))


def _paths(operation: Operation, context: ToolContext) -> list[Path]:
    """The file, and where it moves to if it does."""
    target = operation.move_to if isinstance(operation, Update) else None
    return list(dict.fromkeys(located(each, context) for each in (operation.path, target) if each))


async def _plan(
    operation: Operation, paths: list[Path], states: dict[Path, FileState], context: ToolContext
) -> tuple[list[Planned], str]:
    path, target = paths[0], paths[-1]
    state, name = states[path], context.shown(path)
    if isinstance(operation, Add):
        change, said = await replacement(context, path, state, operation.content)
        return [change], said
    if isinstance(operation, Delete):
        return [deletion(context, path, state)], _say("deleted", path=name)
    if state.text is None:
        raise ToolError(_say("missing", path=name))
    if target == path:
        planned, said = [Planned(path, state, state.text)], _say("updated", path=name)
    else:
        planned = move(context, path, state, target, states[target])
        said = _say("moved", path=name, target=context.shown(target))
    if not operation.hunks:
        return planned, said
    change, hunks = planned[0], operation.hunks
    text, differences = await rewritten(
        change.source or state, lambda text: patched(text, hunks, name)
    )
    changed = replace(change, state=replace(change.state, moved_from=None), text=text)
    return [changed, *planned[1:]], noting(said, differences)


def _named_files(arguments: RawArguments) -> list[str]:
    return paths_in(str(arguments.get("patchText", "")))


APPLY_PATCH = Tool(
    "apply_patch",
    Arguments,
    apply_patch,
    kind="edit",
    title=lambda arguments: ", ".join(_named_files(arguments)),
    paths=_named_files,
)

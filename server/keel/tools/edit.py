"""The `edit` tool: replaces one piece of text in a file."""

import re

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.tools.changing import change_file
from keel.tools.paths import located
from keel.tools.tool import Output, Tool, ToolContext
from keel.wording import Wording
from keel.workspace.diffs import Splice, spliced
from keel.workspace.line_ends import line_end_at, with_line_end

_say = Wording("tools/edit")


class Arguments(Struct, rename="camel"):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False


async def edit(arguments: Arguments, context: ToolContext) -> Output:
    path = located(arguments.file_path, context)
    name = context.shown(path)
    if not arguments.old_string:
        raise ToolError(_say("empty-old"))
    if arguments.old_string == arguments.new_string:
        raise ToolError(_say("same"))

    def rewrite(text: str | None) -> tuple[str, str]:
        if text is None:
            raise ToolError(_say("missing", path=name))
        splices = _matches(text, arguments.old_string, arguments.new_string)
        if not splices:
            raise ToolError(_say("no-match", path=name))
        if len(splices) > 1 and not arguments.replace_all:
            lines = ", ".join(str(text.count("\n", 0, each.start) + 1) for each in splices[:10])
            raise ToolError(_say("ambiguous", path=name, count=len(splices), lines=lines))
        many = _say("done-many", path=name, count=len(splices))
        return spliced(text, splices), many if len(splices) > 1 else _say("done", path=name)

    return await change_file(context, path, rewrite)


def _matches(text: str, old: str, new: str) -> list[Splice]:
    pattern = r"\r?\n".join(map(re.escape, with_line_end(old, "\n").split("\n")))
    return [
        Splice(match.start(), match.end(), with_line_end(new, line_end_at(text, match.start())))
        for match in re.finditer(pattern, text)
    ]


EDIT = Tool("edit", Arguments, edit)

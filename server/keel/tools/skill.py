"""`skill`: loads a skill. Its text is a Context Source from then on, and comes as an update."""

from difflib import get_close_matches

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.tools.tool import Action, Output, Tool, ToolContext, argument, ready
from keel.wording import Wording

_say = Wording("tools/skill")


class Skill(Struct):
    name: str


async def skill(call: Skill, context: ToolContext) -> Action:
    names = context.briefing.skills()
    if call.name not in names:
        near = get_close_matches(call.name, names, n=5, cutoff=0)
        raise ToolError(_say("unknown", name=call.name, near=", ".join(near) or "-"))
    await context.guard.skill(call.name)

    return ready(Output(_say("loaded", name=call.name), skills=(call.name,)))


SKILL = Tool("skill", Skill, skill, kind="read", title=argument("name"), read_only=True)

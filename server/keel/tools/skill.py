"""The `skill` tool: loads a skill, whose text then reaches the model as a context update."""

from difflib import get_close_matches

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome, argument, ready

_prompt = PromptFile("tools/skill")


class Skill(Struct):
    name: str


async def skill(call: Skill, context: ToolContext) -> Action:
    names = context.view.skills()
    if call.name not in names:
        similar = get_close_matches(call.name, names, n=5, cutoff=0)
        raise ToolError(_prompt("unknown", name=call.name, near=", ".join(similar) or "-"))
    await context.guard.authorize_skill(call.name)

    return ready(ToolOutcome(_prompt("loaded", name=call.name), skills=(call.name,)))


SKILL = Tool("skill", Skill, skill, kind="read", title=argument("name"), read_only=True)

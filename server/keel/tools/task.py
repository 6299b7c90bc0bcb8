"""`task`: hands work to a sub-agent, which has a context of its own."""

from msgspec import Struct

from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome


class Task(Struct):
    description: str
    prompt: str
    subagent_type: str
    task_id: str = ""


async def task(call: Task, context: ToolContext) -> Action:
    await context.guard.authorize_by_default("task", call.subagent_type)

    async def run() -> ToolOutcome:
        earlier = call.task_id or None
        return ToolOutcome(
            await context.delegate(call.subagent_type, call.description, call.prompt, earlier)
        )

    return run


# Tasks run side by side. Their changes take turns in the journal.
TASK = Tool("task", Task, task, kind="think", read_only=True)

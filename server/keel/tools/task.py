"""The `task` tool: delegates work to a sub-agent, which has its own context."""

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
        task_id = call.task_id or None
        answer = await context.delegate(call.subagent_type, call.description, call.prompt, task_id)
        return ToolOutcome(answer)

    return run


# Tasks are marked read-only so that they run in parallel. Their edits still take turns.
TASK = Tool("task", Task, task, kind="think", read_only=True)

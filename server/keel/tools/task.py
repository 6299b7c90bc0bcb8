"""`task`: hands work to a sub-agent, which has a context of its own."""

from msgspec import Struct

from keel.tools.tool import Output, Tool, ToolContext


class Task(Struct):
    description: str
    prompt: str
    subagent_type: str
    task_id: str = ""


async def task(call: Task, context: ToolContext) -> Output:
    await context.guard.use("task", call.subagent_type)
    earlier = call.task_id or None
    return Output(
        await context.delegate(call.subagent_type, call.description, call.prompt, earlier)
    )


# Tasks run side by side. Their changes take turns in the journal.
TASK = Tool("task", Task, task, kind="think", read_only=True)

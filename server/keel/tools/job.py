"""The `job` tool: lists or stops background commands."""

from msgspec import Struct

from keel.conversation.errors import RefusedError, ToolError
from keel.prompt_files import PromptFile
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome, ready

_prompt = PromptFile("tools/job")


class JobCall(Struct):
    stop: str = ""


async def job(call: JobCall, context: ToolContext) -> Action:
    jobs = context.jobs.by_id
    if not call.stop:
        summaries = "\n".join(job.summary() for job in jobs.values())
        return ready(ToolOutcome(summaries or _prompt("none")))
    if not (target := jobs.get(call.stop)):
        raise ToolError(_prompt("unknown"))
    if context.guard.policy.read_only:
        raise RefusedError(_prompt("read-only"))
    await context.guard.authorize_by_default("job", target.title)

    async def run() -> ToolOutcome:
        await target.stop()
        target.reported = True
        return ToolOutcome(target.report())

    return run


JOB = Tool("job", JobCall, job)

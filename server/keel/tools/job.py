"""`job`: lists or stops background commands."""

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
        return ready(
            ToolOutcome("\n".join(job.summary() for job in jobs.values()) or _prompt("none"))
        )
    if not (found := jobs.get(call.stop)):
        raise ToolError(_prompt("unknown"))
    if context.guard.policy.read_only:
        raise RefusedError(_prompt("read-only"))
    await context.guard.authorize_by_default("job", found.title)

    async def run() -> ToolOutcome:
        await found.stop()
        found.reported = True
        return ToolOutcome(found.report())

    return run


JOB = Tool("job", JobCall, job)

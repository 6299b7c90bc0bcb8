"""`job`: lists or stops background commands."""

from msgspec import Struct

from keel.conversation.errors import RefusedError, ToolError
from keel.tools.tool import Action, Output, Tool, ToolContext, ready
from keel.wording import Wording

_say = Wording("tools/job")


class JobCall(Struct):
    stop: str = ""


async def job(call: JobCall, context: ToolContext) -> Action:
    jobs = context.jobs.by_id
    if not call.stop:
        return ready(Output("\n".join(job.summary() for job in jobs.values()) or _say("none")))
    if not (found := jobs.get(call.stop)):
        raise ToolError(_say("unknown"))
    if context.guard.policy.read_only:
        raise RefusedError(_say("read-only"))
    await context.guard.use("job", found.title)

    async def run() -> Output:
        await found.stop()
        found.reported = True
        return Output(found.report())

    return run


JOB = Tool("job", JobCall, job)

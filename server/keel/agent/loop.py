"""The step loop. The point before each model call is the safe boundary."""

from keel.agent.session import Session
from keel.agent.steps.boundary import update_context
from keel.agent.steps.calls import close_unfinished_calls, run_calls
from keel.agent.steps.comment_removal import remove_comment
from keel.agent.steps.compaction import compact
from keel.agent.steps.inbox import promote
from keel.agent.steps.model_call import call_model
from keel.agent.steps.room import make_room
from keel.agent.steps.spending import check_cache, check_spending
from keel.agent.steps.step import Step, step_for
from keel.agent.steps.step_limit import ask_for_wrap_up, refuse_calls


async def run_until_idle(session: Session, owes_reply: bool) -> None:
    close_unfinished_calls(session)  # The last process to run the session may have died.
    while (owes_reply := promote(session, mid_turn=owes_reply) or owes_reply) or session.view.due:
        step = await _choose_step(session)
        await check_spending(session, step)
        if due := session.view.due:
            await compact(session, step, due, is_running=owes_reply)
            continue
        await update_context(session, step)
        is_last = ask_for_wrap_up(session.log, step.agent, session.notify)
        make_room(session, step)
        if not session.view.due and (reply := await call_model(session, step)):
            check_cache(session, step)
            if is_last:
                refuse_calls(session.log, reply)
            else:
                await run_calls(session, step, reply)
            owes_reply = bool(reply.calls) and not (is_last or session.view.is_answered)
            if not (owes_reply or is_last):
                await remove_comment(session, step, reply)


async def _choose_step(session: Session) -> Step:
    project, prompt = session.project, session.progress.prompt
    assert prompt
    project.refresh()
    provider = await project.providers.get(prompt.model, load=True)
    return step_for(
        project.agents.named(prompt.agent),
        provider,
        project,
        session.view,
        session.workspace.editor,
    )

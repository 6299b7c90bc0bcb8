"""The agent loop. New input and context changes take effect only just before a model call."""

from keel.agent.session_state import SessionState
from keel.agent.steps.comment_removal import remove_comment
from keel.agent.steps.compaction import compact
from keel.agent.steps.context_updates import update_context
from keel.agent.steps.context_window import fit_context_window
from keel.agent.steps.inbox import take_queued_prompts
from keel.agent.steps.limits import check_spending, refuse_calls, request_wrap_up
from keel.agent.steps.model_call import call_model, warn_if_cache_broken
from keel.agent.steps.step import Step, build_step
from keel.agent.steps.tool_calls import close_unfinished_calls, run_tool_calls
from keel.permissions.sensitive_files import keel_data_paths


async def run_until_idle(session: SessionState, needs_reply: bool) -> None:
    close_unfinished_calls(session)  # The last process to run the session may have died.
    await session.recover_changes()
    session.changes.prepare(session.project.folder)
    session.keel_data = keel_data_paths()
    session.workspace.files.stamps.clear()  # A new mount raises no event.
    while True:
        if take_queued_prompts(session, mid_turn=needs_reply):
            needs_reply = True
        if not (needs_reply or session.history.pending_compaction):
            return
        step = await _choose_step(session)
        await check_spending(session, step)
        if marker := session.history.pending_compaction:
            await compact(session, step, marker, is_running=needs_reply)
            continue
        await update_context(session, step)
        is_last_step = request_wrap_up(session.log, step.agent, session.notify)
        fit_context_window(session, step)
        if not session.history.pending_compaction and (reply := await call_model(session, step)):
            warn_if_cache_broken(session, step)
            if is_last_step:
                refuse_calls(session.log, reply)
            else:
                await run_tool_calls(session, step, reply)
            needs_reply = bool(reply.calls) and not (is_last_step or session.history.is_answered)
            if not (needs_reply or is_last_step):
                await remove_comment(session, step, reply)


async def _choose_step(session: SessionState) -> Step:
    project, prompt = session.project, session.turn_state.prompt
    assert prompt
    stamps = session.workspace.files.stamps
    with stamps.current():
        project.refresh(stamps.get)
    provider = await project.providers.get(prompt.model, load=True)
    agent = project.agents.get(prompt.agent)
    return build_step(agent, provider, project, session.history, session.workspace.editor)

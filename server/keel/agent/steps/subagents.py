"""Runs a task in a child session. Its cost, changes and approvals count as the parent's."""

from keel.agent.session_state import SessionState
from keel.agent.steps.limits import STEP_LIMIT
from keel.agent.steps.step import Step
from keel.conversation.entries import ChildEnded, ChildStarted, Prompt, Reminder, Reply, find_latest
from keel.conversation.errors import KeelError, ToolError
from keel.conversation.usage import Finish
from keel.history.plain_text import entry_text
from keel.prompt_files import PromptFile

_prompt = PromptFile("delegation")


async def run_subagent(
    session: SessionState, step: Step, name: str, description: str, text: str, resume_id: str | None
) -> str:
    if session.parent:
        raise ToolError(_prompt("nested"))
    async with session.task_slots:
        return await _run_task(session, step, name, description, text, resume_id)


async def _run_task(
    session: SessionState, step: Step, name: str, description: str, text: str, resume_id: str | None
) -> str:
    project = session.project
    agents = {
        key: agent for key, agent in project.agents.by_name.items() if agent.mode != "primary"
    }
    if name not in agents:
        raise ToolError(_prompt("unknown-agent", name=name, names=", ".join(agents)))
    started = (entry for entry in session.log.branch if isinstance(entry, ChildStarted))
    is_known = any(entry.session == resume_id and entry.agent == name for entry in started)
    # A fork's log also names the original session's children, which the fork may not resume.
    if resume_id and not (is_known and session.log.store.is_child(resume_id, session.id)):
        raise ToolError(_prompt("unknown-task", id=resume_id))
    id = resume_id or session.log.store.create_session(project.folder, parent=session.id).id
    runner = await session.open_runner(id)
    child = runner.session
    model = agents[name].model or step.provider.model.name
    if child.parent:  # That task is already running.
        raise ToolError(_prompt("unknown-task", id=id))

    child.parent = (session, step.agent)
    rows_before = len(child.ledger.rows)
    session.children[child] = child.ledger.spent.cost
    try:
        session.log.append(ChildStarted(id, name, description))
        project.providers.check(project.providers.resolve_model_name(model))
        if not resume_id:
            child.deferred_entries.append(Reminder("sub-agent", _prompt("role")))
        await runner.enqueue_prompt(
            lambda _: Prompt(text.strip() or description, name, model), "steer"
        )
        ended = await runner.wait()
    except KeelError as error:
        raise ToolError(_prompt("failed", reason=error)) from None
    finally:
        await runner.cancel()
        calls = (Finish("done", row.usage, row.cost) for row in child.ledger.rows[rows_before:])
        session.log.append(ChildEnded(id, model, tuple(calls)))
        child.parent = None
        del session.children[child]
        await child.jobs.close()
    reply = find_latest(child.log.branch, Reply)
    if not (ended and ended.outcome == "done" and reply):
        reason = (ended.message or ended.outcome) if ended else "failed"
        raise ToolError(_prompt("failed", reason=reason))
    reminder = find_latest(child.log.branch, Reminder)
    hit_step_limit = (
        reminder and reminder.kind == STEP_LIMIT and reminder.position > child.turn_state.turn
    )
    if hit_step_limit or (reply.finish and reply.finish.stop == "length"):
        return _prompt("incomplete", text=entry_text(reply), id=id)
    return _prompt("answer", text=entry_text(reply), id=id)

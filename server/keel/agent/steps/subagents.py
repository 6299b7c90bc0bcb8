"""Runs a task in a child session. Its cost, changes and approvals are its parent's."""

from keel.agent.session_state import SessionState
from keel.agent.steps.step import Step
from keel.agent.steps.step_limit import STEP_LIMIT
from keel.conversation.entries import ChildEnded, ChildStarted, Prompt, Reminder, Reply, find_latest
from keel.conversation.errors import KeelError, ToolError
from keel.conversation.usage import Finish
from keel.history.plain_text import entry_text
from keel.prompt_files import PromptFile

_prompt = PromptFile("delegation")


async def run_subagent(
    session: SessionState, step: Step, name: str, description: str, text: str, earlier: str | None
) -> str:
    if session.parent:
        raise ToolError(_prompt("nested"))
    async with session.task_slots:
        return await _run_task(session, step, name, description, text, earlier)


async def _run_task(
    session: SessionState, step: Step, name: str, description: str, text: str, earlier: str | None
) -> str:
    project = session.project
    agents = {key: each for key, each in project.agents.by_name.items() if each.mode != "primary"}
    if name not in agents:
        raise ToolError(_prompt("unknown-agent", name=name, names=", ".join(agents)))
    started = (each for each in session.log.branch if isinstance(each, ChildStarted))
    is_known = any(each.session == earlier and each.agent == name for each in started)
    # A fork's log names the original's children, which are not the fork's to go on with.
    if earlier and not (is_known and session.log.store.is_child(earlier, session.id)):
        raise ToolError(_prompt("unknown-task", id=earlier))
    id = earlier or session.log.store.create_session(project.folder, parent=session.id).id
    turns = await session.open_runner(id)
    child, model = turns.session, agents[name].model or step.provider.model.name
    if child.parent:
        raise ToolError(_prompt("unknown-task", id=id))

    child.parent, paid = (session, step.agent), len(child.ledger.rows)
    session.children[child] = child.ledger.spent.cost
    try:
        session.log.append(ChildStarted(id, name, description))
        project.providers.check(project.providers.resolve_model_name(model))
        child.deferred_entries += [Reminder("sub-agent", _prompt("role"))] * (not earlier)
        await turns.enqueue_prompt(
            lambda _: Prompt(text.strip() or description, name, model), "steer"
        )
        ended = await turns.wait()
    except KeelError as error:
        raise ToolError(_prompt("failed", reason=error)) from None
    finally:
        await turns.cancel()
        calls = (Finish("done", line.usage, line.cost) for line in child.ledger.rows[paid:])
        session.log.append(ChildEnded(id, model, tuple(calls)))
        child.parent = None
        del session.children[child]
        await child.jobs.close()
    reply = find_latest(child.log.branch, Reply)
    if not (ended and ended.outcome == "done" and reply):
        raise ToolError(_prompt("failed", reason=ended and (ended.message or ended.outcome)))
    reminder = find_latest(child.log.branch, Reminder)
    is_limited = (
        reminder and reminder.kind == STEP_LIMIT and reminder.position > child.turn_state.turn
    )
    if is_limited or (reply.finish and reply.finish.stop == "length"):
        return _prompt("incomplete", text=entry_text(reply), id=id)
    return _prompt("answer", text=entry_text(reply), id=id)

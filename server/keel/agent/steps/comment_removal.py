"""Removes the `keel:` comment that began a turn, once the turn has gone well."""

from pathlib import Path

from keel.agent.prompting.comments import without_comment
from keel.agent.session import Session
from keel.agent.steps.step import Step
from keel.agent.steps.tool_context import tool_context
from keel.conversation.entries import Prompt, Reply, ToolResult
from keel.conversation.errors import RefusedError, ToolError
from keel.conversation.text import well_formed
from keel.tools.editing.changing import Planned, change_files, load_for_change


async def remove_comment(session: Session, step: Step, reply: Reply) -> None:
    """It is one of the turn's changes. One that stops short or changes nothing leaves it alone."""
    turn = session.progress.turn
    prompt = next(entry for entry in reversed(session.log.branch) if entry.position == turn)
    assert isinstance(prompt, Prompt) and reply.finish
    if not (comment := prompt.comment) or reply.finish.stop != "done" or not reply.parts:
        return
    results = [e for e in session.log.branch if isinstance(e, ToolResult) and e.position > turn]
    if not (any(each.diff for each in results) and results[-1].status == "done"):
        return
    path, context = Path(comment.path), tool_context(session, step, calls=1)
    try:
        [state] = await load_for_change(context, path)
        text = state.text and without_comment(state.text, comment.words, comment.offset)
        if text != state.text:
            await change_files(context, [Planned(path, state, text)], "")
    except (RefusedError, ToolError, OSError, UnicodeError) as error:
        session.notice(well_formed(f"The comment in {path} was not removed: {error}"))

"""Removes the `keel:` comment that began a turn, once the turn has succeeded."""

from pathlib import Path

from keel.agent.prompting.comments import without_comment
from keel.agent.session_state import SessionState
from keel.agent.steps.step import Step
from keel.agent.steps.tool_context import build_tool_context
from keel.conversation.entries import Prompt, Reply, SourceComment, ToolResult
from keel.tools.editing.file_changes import PlannedChange, authorize_changes, load_for_change
from keel.tools.pipeline import Invocation
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome, ready


async def remove_comment(session: SessionState, step: Step, reply: Reply) -> None:
    """Remove the comment as one of the turn's edits, unless it ended early or edited nothing."""
    turn = session.turn_state.turn
    prompt = next(entry for entry in reversed(session.log.branch) if entry.position == turn)
    assert isinstance(prompt, Prompt) and reply.finish
    if not (comment := prompt.comment) or reply.finish.stop != "done" or not reply.parts:
        return
    results = [e for e in session.log.branch if isinstance(e, ToolResult) and e.position > turn]
    if not (any(result.diff for result in results) and results[-1].status == "done"):
        return
    context = build_tool_context(session, step, calls=1)
    output = await session.pipeline.run(Invocation(_REMOVE_COMMENT, comment, context))
    if output.status != "done":
        session.notify_once(f"The comment in {comment.path} was not removed: {output.text}")


async def _authorize(comment: SourceComment, context: ToolContext) -> Action:
    path = Path(comment.path)
    [state] = await load_for_change(context, path)
    text = state.text and without_comment(state.text, comment.words, comment.offset)
    if text == state.text:
        return ready(ToolOutcome(""))
    return await authorize_changes(context, [PlannedChange(path, state, text)], "")


# Keel calls this tool itself. It is not in the registry, so no model is offered it.
_REMOVE_COMMENT = Tool("remove_comment", SourceComment, _authorize, kind="edit")

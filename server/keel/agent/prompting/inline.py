"""What an inline edit's prompt brings along, so that one model call is enough."""

from keel.agent.prompting.mentions import attach_lines
from keel.agent.prompting.submission import EditorFocus, Submission
from keel.agent.session_state import SessionState
from keel.conversation.errors import ToolError
from keel.conversation.parts import Attachment, Media
from keel.permissions.guard import PermissionGuard
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.workspace.diffs import split_keeping_ends
from keel.workspace.encoding import text_digest

_prompt = PromptFile("actions")

_WHOLE_FILE, _AROUND, _HEAD = 300, 80, 40
"""In lines. The head is where a change has to add its imports."""


async def inline_attachments(
    session: SessionState, given: Submission, guard: PermissionGuard, model: Model
) -> tuple[Attachment | Media, ...]:
    if not (given.inline and given.focus):
        return ()
    scope = session.request_builder.scope(session.log.branch)
    # A secret file has had its own question, about the selection alone.
    spans = [] if guard.is_hidden(given.focus.path) else _spans(session, given.focus)
    lines = await attach_lines(given.focus.path, spans, scope, guard, model)
    said = [_prompt("inline"), *[_prompt("leave-comment")] * bool(given.comment)]
    return (*lines, Attachment("inline edit", " ".join(said)))


def _spans(session: SessionState, focus: EditorFocus) -> list[tuple[int, int]]:
    """The first and last line of each stretch that the model needs and does not have."""
    try:
        text = session.workspace.files.load(focus.path).text or ""
    except (ToolError, OSError, UnicodeError):
        return []  # The model's own read will say why.
    count, selection = len(split_keeping_ends(text)), focus.selection
    seen = session.request_builder.context_state(session.log.branch).files
    is_known = seen.has_seen_all(focus.path.resolve(), text_digest(text))
    if not text or (is_known and (count <= _WHOLE_FILE or not selection)):
        return []
    if count <= _WHOLE_FILE or not selection:
        return [(1, min(count, _WHOLE_FILE))]
    first, last = selection.first_line - _AROUND, min(selection.last_line + _AROUND, count)
    return [(1, _HEAD), (first, last)] if first > _HEAD + 1 else [(1, last)]

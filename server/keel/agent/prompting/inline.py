"""What an inline edit's prompt brings along, so that one model call is enough."""

from keel.agent.prompting.mentions import lines_attached
from keel.agent.prompting.submission import Focus, Submission
from keel.agent.session import Session
from keel.conversation.errors import ToolError
from keel.conversation.parts import Attachment, Media
from keel.permissions.guard import Guard
from keel.providers.model import Model
from keel.wording import Wording
from keel.workspace.diffs import lines_of
from keel.workspace.encoding import digest

_say = Wording("actions")

_WHOLE_FILE, _AROUND, _HEAD = 300, 80, 40
"""In lines. The head is where a change has to add its imports."""


async def inline_attachments(
    session: Session, given: Submission, guard: Guard, model: Model
) -> tuple[Attachment | Media, ...]:
    if not (given.inline and given.focus):
        return ()
    scope = session.composer.scope(session.log.branch)
    # A secret file has had its own question, about the selection alone.
    spans = [] if guard.hides(given.focus.path) else _spans(session, given.focus)
    lines = await lines_attached(given.focus.path, spans, scope, guard, model)
    said = [_say("inline"), *[_say("leave-comment")] * bool(given.comment)]
    return (*lines, Attachment("inline edit", " ".join(said)))


def _spans(session: Session, focus: Focus) -> list[tuple[int, int]]:
    """The first and last line of each stretch that the model needs and does not have."""
    try:
        text = session.workspace.files.load(focus.path).text or ""
    except (ToolError, OSError, UnicodeError):
        return []  # The model's own read will say why.
    count, selection = len(lines_of(text)), focus.selection
    seen = session.composer.told(session.log.branch).files
    is_known = seen.knows_whole(focus.path.resolve(), digest(text))
    if not text or (is_known and (count <= _WHOLE_FILE or not selection)):
        return []
    if count <= _WHOLE_FILE or not selection:
        return [(1, min(count, _WHOLE_FILE))]
    first, last = selection.first_line - _AROUND, min(selection.last_line + _AROUND, count)
    return [(1, _HEAD), (first, last)] if first > _HEAD + 1 else [(1, last)]

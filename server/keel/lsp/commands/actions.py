"""Carries out a code action that calls the model, in a short session of its own."""

from typing import Literal

from keel.agent.definitions.agents import BUILD, PLAN
from keel.agent.prompting.comments import Comment, comment_at
from keel.agent.prompting.submission import Focus, Submission
from keel.conversation.entries import SourceComment
from keel.conversation.errors import KeelError
from keel.conversation.text import well_formed
from keel.lsp.commands.command import Commands, Opened
from keel.lsp.focus import Place, focus_of
from keel.lsp.outcomes import tell_outcome
from keel.lsp.pages.page import TranscriptPage
from keel.lsp.window import Window
from keel.wording import Wording

_say = Wording("actions")

Name = Literal["fix", "edit", "document", "test", "explain", "ask", "comment"]


class Action(Place, omit_defaults=True):
    action: Name
    text: str | None = None
    """The user's own words."""
    session: str | None = None
    """That of an earlier action, which this one refines."""


async def run_action(window: Window, action: Action) -> Opened:
    if (focus := focus_of(window, action)) is None:
        raise KeelError("A code action needs the `uri` of a file.")
    if action.session and not action.text:
        raise KeelError("To refine an action, say in `text` what should be different.")
    submission = _submission(window, action, focus)
    session = action.session or await window.service.new_session(focus.path)
    joins_a_turn = window.service.is_running(session)
    session = await window.submit(session, submission)
    transcript = await window.pages.publish(TranscriptPage(session))
    if submission.agent == PLAN.name:
        await window.client.show(transcript, take_focus=False)
    # An editor may never reload a transcript that is a real file.
    if not joins_a_turn and not (submission.agent == PLAN.name and window.pages.are_virtual):
        window.tasks.start(tell_outcome(window, session))
    return Opened(session, transcript)


def comment_in(window: Window, place: Place) -> Comment | None:
    """The `keel:` comment on the line where the range begins."""
    if not (place.uri and place.range and (document := window.documents.named(place.uri))):
        return None
    return comment_at(document.lines.text, document.lines.offset(place.range.start))


COMMANDS: Commands = {
    "keel.action": (Action, run_action),
}


def _submission(window: Window, action: Action, focus: Focus) -> Submission:
    match action.action:
        case "comment":
            return _from_comment(window, action)
        case "fix":
            request = _say("fix") if focus.problems else _say("fix-selection")
        case "explain":
            request = _say("explain-problems") if focus.problems else _say("explain")
        case "document":
            request = _say("document")
        case "test":
            request = _say("test")
        case "edit":
            request = _say("follow-comment")
        case "ask":
            request = _say("answer-comment")
    agent = PLAN if action.action in ("ask", "explain") else BUILD
    is_inline = action.action in ("fix", "edit", "document")
    return Submission(
        action.text or request, agent.name, focus=focus, inline=is_inline, canned=not action.text
    )


def _from_comment(window: Window, action: Action) -> Submission:
    comment, document = comment_in(window, action), window.documents.named(action.uri or "")
    if not (comment and document):
        raise KeelError("There is no `keel:` comment on this line.")
    if action.text not in (None, comment.words):
        raise KeelError("The comment has changed since this action was offered. Choose it again.")
    where = document.lines.range(comment.start, comment.end)
    focus = focus_of(window, Place(uri=action.uri, range=where, diagnostics=action.diagnostics))
    assert focus
    source = SourceComment(well_formed(str(focus.path)), comment.start, well_formed(comment.words))
    return Submission(comment.words, BUILD.name, focus=focus, inline=True, comment=source)

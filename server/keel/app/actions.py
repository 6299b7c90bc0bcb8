"""Code actions that call the model, such as "fix" and "explain". Each gets its own session."""

from dataclasses import dataclass
from typing import Literal

from keel.agent.definitions.agents import BUILD, PLAN
from keel.agent.prompting.comments import PromptComment
from keel.agent.prompting.submission import EditorFocus, Submission
from keel.app.project import Project
from keel.app.session import Session
from keel.app.sessions import Sessions
from keel.app.turns import TurnControl
from keel.conversation.entries import SourceComment
from keel.conversation.errors import KeelError
from keel.prompt_files import PromptFile

_prompt = PromptFile("actions")

ActionName = Literal["fix", "edit", "document", "test", "explain", "ask"]


@dataclass(frozen=True, slots=True)
class StartedAction:
    session: Session
    is_question: bool
    """It changes nothing, so its result is the reply."""
    joined_a_turn: bool


class Actions:
    def __init__(self, sessions: Sessions, turns: TurnControl) -> None:
        self._sessions, self._turns = sessions, turns

    async def run(
        self,
        name: ActionName,
        focus: EditorFocus,
        text: str | None = None,
        refines: str | None = None,
    ) -> StartedAction:
        """`text` replaces the action's own prompt. `refines` is an earlier action's session."""
        agent = PLAN if name in ("ask", "explain") else BUILD
        submission = Submission(
            text or _default_prompt(name, bool(focus.diagnostics)),
            agent.name,
            focus=focus,
            inline=name in ("fix", "edit", "document"),
            canned=not text,
        )
        return await self._start(submission, refines)

    async def run_comment(
        self, comment: PromptComment, focus: EditorFocus, refines: str | None = None
    ) -> StartedAction:
        """Carry out a `keel:` comment, which is removed when the turn has gone well."""
        path, words = str(focus.path), comment.words
        source = SourceComment(path, comment.start, words)
        submission = Submission(words, BUILD.name, focus=focus, inline=True, comment=source)
        return await self._start(submission, refines)

    async def run_slash_command(
        self, project: Project, name: str, arguments: str, focus: EditorFocus | None
    ) -> StartedAction:
        if name not in (names := [command.name for command in project.slash_commands()]):
            raise KeelError(f"There is no command /{name}. Choose from: {', '.join(names)}.")
        return await self._start(Submission(f"/{name} {arguments}", BUILD.name, focus=focus), None)

    async def _start(self, submission: Submission, refines: str | None) -> StartedAction:
        if refines:
            session = await self._sessions.get(refines)
        else:
            near = submission.focus.path if submission.focus else None
            session = await self._sessions.create(near, kind="action")
        was_running = session.is_running
        session = await self._turns.send(session, submission)
        return StartedAction(session, submission.agent == PLAN.name, was_running)


def _default_prompt(name: ActionName, has_problems: bool) -> str:
    match name:
        case "fix":
            return _prompt("fix") if has_problems else _prompt("fix-selection")
        case "explain":
            return _prompt("explain-problems") if has_problems else _prompt("explain")
        case "document":
            return _prompt("document")
        case "test":
            return _prompt("test")
        case "edit":
            return _prompt("follow-comment")
        case "ask":
            return _prompt("answer-comment")

"""The requests that Keel makes of the user, through whichever front end is in use."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal, Self

from keel.conversation.escaping import escape_diff, escape_invisible, escape_line

OptionKind = Literal["allow_once", "allow_session", "allow_project", "reject", "answer"]
RequestKind = Literal["approval", "save", "trust", "spending", "loop", "question", "session"]


@dataclass(frozen=True, kw_only=True)
class Option:
    id: str
    label: str
    kind: OptionKind


@dataclass(frozen=True)
class Response:
    option_id: str
    note: str = ""
    """Text that the user typed with the answer, which is passed on to the model."""


@dataclass(frozen=True, kw_only=True)
class UserRequest:
    """Every request has one `reject` option. All but a `UserQuestion` have an `allow_once` one."""

    kind: ClassVar[RequestKind]
    session: str | None
    """The session that is waiting for the answer. A sub-agent's request names its parent."""
    title: str
    detail: str
    """The whole command or diff. It is plain text, and must never be rendered as markup."""
    options: tuple[Option, ...]

    def option(self, kind: OptionKind) -> Option:
        """Return the first option of this kind. Raise `KeyError` if there is none."""
        for option in self.options:
            if option.kind == kind:
                return option
        raise KeyError(kind)

    def chosen(self, response: Response | None) -> Option:
        """Return the option that was picked. No response, or an unknown id, is a rejection."""
        for option in self.options:
            if response and option.id == response.option_id:
                return option
        return self.option("reject")

    def escaped(self) -> Self:
        """Return a copy that is safe to display, with invisible characters spelled out."""
        options = tuple(replace(option, label=escape_line(option.label)) for option in self.options)
        return replace(
            self, title=self._escaped_title(), detail=self._escaped_detail(), options=options
        )

    def _escaped_title(self) -> str:
        return escape_line(self.title)

    def _escaped_detail(self) -> str:
        return escape_invisible(self.detail)


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest(UserRequest):
    """Asks whether an action may go ahead."""

    kind = "approval"
    call_id: str | None = None
    """The tool call that is waiting, or None if the action is not one of the model's calls."""
    path: Path | None = None
    """The file that would change. When this is set, `detail` is its diff."""
    may_break_deny: bool = False
    """True if the action may reach a file that a rule denies. Never approve it unseen."""
    widens_sandbox: bool = False
    """True if a command asks for more than the sandbox gives, or to leave it."""

    def _escaped_detail(self) -> str:
        return escape_diff(self.detail) if self.path else escape_invisible(self.detail)


class TrustRequest(UserRequest):
    """Asks whether a project's own settings and instructions may take effect."""

    kind = "trust"


class SaveRequest(UserRequest):
    """Asks what to do about unsaved edits before a command runs."""

    kind = "save"


class UserQuestion(UserRequest):
    """Carries a multiple-choice question from the model, whose title may span several lines."""

    kind = "question"

    def _escaped_title(self) -> str:
        return escape_invisible(self.title)


class SpendingRequest(UserRequest):
    """Asks whether a session may continue past its spending cap."""

    kind = "spending"


class LoopRequest(UserRequest):
    """Asks whether a model that keeps repeating its calls may continue."""

    kind = "loop"


class SessionRequest(UserRequest):
    """Asks what to do with a session that was interrupted, or that is running elsewhere."""

    kind = "session"


Prompter = Callable[[UserRequest], Awaitable[Response | None]]
"""Shows a request and waits, with no timeout. It returns None if nobody answered."""


def yes_or_no(yes: str, no: str) -> tuple[Option, Option]:
    """Return the options of a request that can only be accepted or rejected."""
    return (
        Option(id="allow_once", label=yes, kind="allow_once"),
        Option(id="reject", label=no, kind="reject"),
    )


async def confirm(ask: Prompter, request: UserRequest) -> bool:
    """Ask, and return whether the user accepted."""
    return request.chosen(await ask(request)).kind != "reject"

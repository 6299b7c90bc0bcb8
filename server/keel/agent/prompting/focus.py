"""Attaches where the user is: the file, the selection and its diagnostics."""

from pathlib import Path

from keel.agent.prompting.submission import Focus
from keel.conversation.errors import KeelError
from keel.conversation.markdown import fence_for
from keel.conversation.parts import Attachment
from keel.conversation.requests import ApprovalRequest, Prompter, confirm, yes_or_no
from keel.conversation.text import well_formed
from keel.permissions.secrets import is_secret
from keel.wording import Wording
from keel.workspace.folders import shown

_say = Wording("attachments")

LARGEST_SELECTION = 200_000


async def attachments_of(
    focus: Focus, home: Path, ask: Prompter, session: str
) -> tuple[Attachment, ...]:
    real, selection = focus.path.resolve(), focus.selection
    name = shown(real, home)
    if selection and len(selection.text) > LARGEST_SELECTION:
        raise KeelError(
            f"The selection is over {LARGEST_SELECTION:,} characters. "
            "Select less, or name the file and let the agent read it."
        )
    is_withheld = (is_secret(focus.path) or is_secret(real)) and (selection or focus.problems)
    if is_withheld and await _approves(ask, session, name):
        is_withheld = False
    found = []
    if selection and not is_withheld:
        first, last, text = selection.first_line, selection.last_line, selection.text.rstrip("\r\n")
        said = _say(
            "selection", path=name, first=first, last=last, text=text, fence=fence_for(text)
        )
        found.append(
            Attachment(f"{name}:{first}-{last}", well_formed(said), well_formed(str(real)))
        )
    if focus.problems and not is_withheld:
        lines = "\n".join(f"{problem.line}: {problem.message}" for problem in focus.problems)
        said = _say("diagnostics", path=name, diagnostics=lines)
        found.append(Attachment(f"diagnostics of {name}", well_formed(said)))
    return tuple(found) or (Attachment(name, _say("file", path=name)),)


async def _approves(ask: Prompter, session: str, name: str) -> bool:
    title = "Send text from a file that may hold secrets?"
    options = yes_or_no("Send", "Leave it out")
    request = ApprovalRequest(session=session, title=title, detail=name, options=options)
    return await confirm(ask, request)

"""Attaches where the user is: the file, the selection and its diagnostics."""

from pathlib import Path

from keel.agent.prompting.submission import EditorFocus
from keel.conversation.errors import KeelError
from keel.conversation.markdown import fence_for
from keel.conversation.parts import Attachment
from keel.conversation.requests import ApprovalRequest, Prompter, confirm, yes_or_no
from keel.conversation.text import sanitize_unicode
from keel.permissions.sensitive_files import is_secret_file
from keel.prompt_files import PromptFile
from keel.workspace.folders import display_path

_prompt = PromptFile("attachments")

LARGEST_SELECTION = 200_000


async def focus_attachments(
    focus: EditorFocus, home: Path, ask: Prompter, session: str
) -> tuple[Attachment, ...]:
    real, selection = focus.path.resolve(), focus.selection
    name = display_path(real, home)
    if selection and len(selection.text) > LARGEST_SELECTION:
        raise KeelError(
            f"The selection is over {LARGEST_SELECTION:,} characters. "
            "Select less, or name the file and let the agent read it."
        )
    is_withheld = (is_secret_file(focus.path) or is_secret_file(real)) and (
        selection or focus.diagnostics
    )
    if is_withheld and await _approves(ask, session, name):
        is_withheld = False
    found = []
    if selection and not is_withheld:
        first, last, text = selection.first_line, selection.last_line, selection.text.rstrip("\r\n")
        said = _prompt(
            "selection", path=name, first=first, last=last, text=text, fence=fence_for(text)
        )
        found.append(
            Attachment(
                f"{name}:{first}-{last}", sanitize_unicode(said), sanitize_unicode(str(real))
            )
        )
    if focus.diagnostics and not is_withheld:
        lines = "\n".join(f"{problem.line}: {problem.message}" for problem in focus.diagnostics)
        said = _prompt("diagnostics", path=name, diagnostics=lines)
        found.append(Attachment(f"diagnostics of {name}", sanitize_unicode(said)))
    return tuple(found) or (Attachment(name, _prompt("file", path=name)),)


async def _approves(ask: Prompter, session: str, name: str) -> bool:
    title = "Send text from a file that may hold secrets?"
    options = yes_or_no("Send", "Leave it out")
    request = ApprovalRequest(session=session, title=title, detail=name, options=options)
    return await confirm(ask, request)

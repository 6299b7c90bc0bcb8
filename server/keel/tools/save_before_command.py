"""Keeps a command from running on old code, when the agent's edits are only in buffers."""

import asyncio
from typing import Any

from keel.conversation.errors import RefusedError, ToolError
from keel.conversation.requests import Option, SaveRequest, yes_or_no
from keel.prompt_files import PromptFile
from keel.tools.tool import ToolContext

_prompt = PromptFile("tools/saving")

_SAVE = Option(id="save", label="Save and run", kind="allow_once")
_SAVE_SECONDS = 10


async def save_before_command(context: ToolContext) -> None:
    """Ask the user to save the buffers that hold the agent's edits, if there are any."""
    files, editor = context.files, context.files.editor
    if not files.awaiting_save():
        return
    saved = editor.buffers.wait_until(lambda: not files.awaiting_save())
    request = _save_request(context)
    answer = asyncio.ensure_future(context.guard.ask(request))
    try:
        either: list[asyncio.Future[Any]] = [saved, answer]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not saved.done():
            response = answer.result()
            chosen = request.chosen(response)
            if chosen.kind == "reject":
                paths = _unsaved_names(context)
                if note := response and response.note:
                    raise RefusedError(_prompt("refused-with-note", paths=paths, note=note))
                raise RefusedError(_prompt("refused", paths=paths))
            if chosen.id == _SAVE.id:
                await _save(context)
                if files.awaiting_save():
                    await asyncio.wait([saved], timeout=_SAVE_SECONDS)
    finally:
        saved.cancel()
        answer.cancel()


def unsaved_files_note(context: ToolContext) -> str | None:
    """Return a warning for the model if a command will not see some of its edits."""
    paths = _unsaved_names(context)
    return _prompt("not-saved", paths=paths) if paths else None


async def _save(context: ToolContext) -> None:
    try:
        async with asyncio.timeout(_SAVE_SECONDS):
            for path in context.files.awaiting_save():
                context.files.unsaved_text(path)  # Raises if a save would overwrite a newer file.
                await context.files.editor.save(path)
    except OSError as error:
        paths = _unsaved_names(context)
        raise ToolError(_prompt("failed", paths=paths, error=repr(error))) from None


def _save_request(context: ToolContext) -> SaveRequest:
    options: tuple[Option, ...] = yes_or_no("Run without saving", "Refuse")
    title = "A command is waiting for Keel's edits to reach the disk. Save these files to go on."
    if context.files.editor.can_save:
        options = (_SAVE, *options)
        title = "A command is about to run, and Keel's edits are not saved. Save these files?"
    detail = _unsaved_names(context)
    return SaveRequest(session=context.session, title=title, detail=detail, options=options)


def _unsaved_names(context: ToolContext) -> str:
    return ", ".join(map(context.display_path, context.files.awaiting_save()))

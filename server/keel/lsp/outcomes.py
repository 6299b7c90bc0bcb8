"""Tells the user how a turn went, where no chat is there to show it."""

import asyncio
from textwrap import shorten
from typing import TYPE_CHECKING

from keel.conversation.entries import Reply, latest
from keel.conversation.parts import Text
from keel.lsp.pages.page import TranscriptPage

if TYPE_CHECKING:
    from keel.lsp.window import Window

_SUMMARY_LENGTH = 200


async def tell_outcome(window: "Window", session: str) -> None:
    """The start of the last reply, which is how the user hears that nothing was changed."""
    ended = await window.service.wait(session)
    reply = latest((await window.service.session(session)).log.branch, Reply)
    if ended and ended.outcome == "done" and reply:
        said = " ".join(part.text for part in reply.parts if isinstance(part, Text))
        window.client.tell(shorten(said, _SUMMARY_LENGTH, placeholder="…") or "Done.")


async def show_turn(window: "Window", session: str) -> None:
    """For an editor with no plugin, which would otherwise show nothing of a prompt's turn."""
    if window.pages.are_virtual or window.client.has_chat:
        return
    window.tasks.start(tell_outcome(window, session))
    await asyncio.sleep(0)  # The turn logs its prompt first, so that the file opens with it.
    transcript = await window.pages.publish(TranscriptPage(session))
    if not window.documents.named(transcript):  # Helix would open another split for each prompt.
        await window.client.show(transcript, take_focus=False)

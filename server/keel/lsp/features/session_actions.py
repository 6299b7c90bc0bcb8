"""Code actions that stand in for a plugin's buttons: stop, show the transcript, undo."""

from contextlib import suppress

from lsprotocol import types

from keel.conversation.errors import KeelError
from keel.lsp.window import Window


async def session_actions(window: Window) -> list[types.Command]:
    """All but stopping are about the session that was last used."""
    found = [types.Command("Keel: Stop", "keel.cancel")] if window.activity.running else []

    def offer(title: str, command: str) -> None:
        found.append(types.Command(f"Keel: {title}", command, arguments=[{"session": session.id}]))

    with suppress(KeelError):  # There is none yet, or one that was carried over is gone.
        session = await window.service.session(await window.meant(window.last_active))
        offer("Show the transcript", "keel.showTranscript")
        if session.journal.paths():
            offer("Show the changed files", "keel.showChanges")
        if session.progress.prompt and session.id not in window.activity.running:
            offer("Undo the last turn", "keel.undo")
    return found

"""Decides whether a tool call goes ahead, asks the user, or is refused."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.permissions.questions import Ask, Question
from keel.permissions.rules import Rules
from keel.permissions.secrets import SETTINGS_NAMES, is_secret
from keel.wording import Wording

_say = Wording("permissions")

ALLOW, REFUSE = "Allow", "Refuse"
# Changing these makes something run later, or changes what Keel itself may do.
_GUARDED_FOLDERS = frozenset(
    {".git", ".keel", ".opencode", ".claude", ".vscode", ".idea", ".helix", ".zed"}
)
_GUARDED_NAMES = SETTINGS_NAMES | {".nvim.lua", ".nvimrc", ".exrc"}


@dataclass
class Guard:
    """Each check returns if the action may go ahead, and raises `RefusedError` if not."""

    ask: Ask
    folders: Sequence[Path]
    """The workspace, symlinks resolved."""
    readable: Callable[[], Sequence[Path]]
    """Other folders that may be read, such as that of the managed outputs."""
    plan_file: Path
    read_only: bool
    rules: Rules = field(default_factory=Rules)
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def read(self, path: Path) -> None:
        """Also for listing or searching a folder."""
        real = path.resolve()
        if is_secret(path) or is_secret(real):
            await self._approve("Read a file that may hold secrets?", str(real))
        elif not _is_within(real, [*self.folders, self.plan_file]) and not _is_within(
            real, self.readable()
        ):
            await self._approve("Read outside the workspace?", str(real))

    def hides(self, path: Path) -> bool:
        """Whether a search has to leave this file out."""
        return is_secret(path)

    async def edit(self, path: Path, diff: str) -> None:
        real = path.resolve()
        if real == self.plan_file:
            return
        if self.read_only:
            raise RefusedError(_say("read-only-edit", plan=self.plan_file))
        if is_secret(path) or is_secret(real):
            await self._approve(f"Change {real}, which may hold secrets?", diff)
        elif not _is_within(real, self.folders):
            await self._approve(f"Change {real}, outside the workspace?", diff)
        elif real.name in _GUARDED_NAMES or not _GUARDED_FOLDERS.isdisjoint(real.parts):
            await self._approve(f"Change {real}, which holds settings?", diff)

    async def shell(self, command: str, folder: Path) -> None:
        if self.read_only:
            raise RefusedError(_say("read-only-shell"))
        await self._approve(f"Run this command in {folder.resolve()}?", command)

    async def skill(self, name: str) -> None:
        if self.rules.decide("skill", name, "allow") != "allow":  # A denied one is never offered.
            await self._approve("Load this skill?", name)

    async def _approve(self, title: str, detail: str) -> None:
        async with self._asking:  # Calls run side by side, but people answer one at a time.
            answer = await self.ask(Question("approval", title, detail, (ALLOW, REFUSE)))
        if answer is None:
            raise RefusedError(_say("unanswered"))
        if answer.choice != ALLOW:
            note = answer.note
            raise RefusedError(_say("refused-with-note", note=note) if note else _say("refused"))


def _is_within(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)

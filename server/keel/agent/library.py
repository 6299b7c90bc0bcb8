"""Placeholder."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keel.agent.service import Service


class Library:
    """The user's sessions: titles, search, rename, fork, move, export and delete."""

    def __init__(self, service: "Service") -> None:
        self._service = service

    async def close(self) -> None:
        """Called before the store closes."""

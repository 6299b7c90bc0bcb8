"""Shows, keeps and takes back what a session has done."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import shorten

import click

from keel.agent.changes.review import Choice, Reversal, Review
from keel.agent.service import Service
from keel.agent.views.changes_document import changes_document
from keel.agent.views.timeline import turn_prompts
from keel.cli.opening import with_session
from keel.cli.screen import inert
from keel.conversation.errors import KeelError
from keel.workspace.folders import shown

_CONFLICT = 1
_PROMPT_LENGTH = 70


def show_changes(session: str | None) -> None:
    for line in with_session(session, changes_document):
        click.echo(inert(line.text))


def keep_files(session: str | None, paths: Sequence[Path]) -> None:
    async def keep(service: Service, id: str) -> list[Path]:
        review = await service.review(id)
        for file in (files := await _pending(review, paths)):
            await review.keep(Choice(file))
        return files

    names = ", ".join(shown(file, Path.cwd()) for file in with_session(session, keep))
    click.echo(inert(f"Kept {names}.") if names else "No change waits for review.")


def revert_files(session: str | None, paths: Sequence[Path], reason: str) -> int:
    """Returns the exit code."""

    async def revert(service: Service, id: str) -> Reversal:
        review, whole = await service.review(id), Reversal()
        for file in await _pending(review, paths) if paths else [None]:
            part = await review.revert(Choice(file), reason)
            whole.files += part.files
            whole.conflicts += part.conflicts
        return whole

    return _reported(with_session(session, revert))


def show_prompts(session: str | None) -> None:
    for prompt in turn_prompts(with_session(session, Service.session).log.branch):
        text = shorten(prompt.text, _PROMPT_LENGTH, placeholder="…")
        click.echo(f"{prompt.position:>5}  {inert(text)}")


def undo_turns(session: str | None, to: int | None, files: bool, conversation: bool) -> int:
    """Returns the exit code."""
    return _reported(
        with_session(session, lambda service, id: service.undo(id, to, files, conversation))
    )


def redo_turns(session: str | None) -> int:
    """Returns the exit code."""
    return _reported(with_session(session, Service.redo))


async def _pending(review: Review, paths: Sequence[Path]) -> list[Path]:
    """The files at or under `paths`, or else all, that have changes to review."""
    changed = await review.files()
    chosen = [] if paths else changed
    for path in paths:
        if not (under := [each for each in changed if each.path.is_relative_to(path.resolve())]):
            raise KeelError(f"This session has no change in {path}. `keel changes` lists them.")
        chosen += under
    return list(dict.fromkeys(each.path for each in chosen if each.pending))


def _reported(reversal: Reversal) -> int:
    click.echo(inert(str(reversal)))
    if reversal.prompt is not None:
        click.echo(f"Took back the prompt: {inert(reversal.prompt)}")
    return _CONFLICT if reversal.conflicts else 0

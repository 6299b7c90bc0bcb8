"""`keel changes`, `diff`, `keep` and `revert`."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from keel import api
from keel.cli.common import echo, named_or_last, session_option, warn, with_keel

_NOTHING_PENDING = "No change waits for review."
_MAX_NAMED_FILES = 20
_PATH_AND_LINE = re.compile(r"(?s)(.+):([1-9][0-9]{0,8})")
_all_option = click.option("--all", "is_all", is_flag=True, help="Every session's pending changes.")
_prompt_option = click.option(
    "--prompt", type=click.IntRange(0), metavar="POSITION", help="Only that prompt's changes."
)
_places = click.argument("places", metavar="[PATH[:LINE]]...", nargs=-1)


@click.command()
@session_option
@_all_option
def changes(session: str | None, is_all: bool) -> None:
    """List the files that a session has changed."""

    async def show(keel: api.Keel) -> None:
        id = await _session_id(keel, session, is_all)
        page = keel.pages.text(api.ChangesPage(id)) if id else keel.pages.pending_changes()
        echo(await page, nl=False)
        if id is None:
            await _mention_uncertain_files(keel, id, ())
        await _mention_other_sessions(keel, id)

    with_keel(show)


@click.command()
@session_option
@_all_option
@click.argument("paths", metavar="[PATH]...", nargs=-1)
def diff(session: str | None, is_all: bool, paths: tuple[str, ...]) -> None:
    """Show the changes that wait for review, as git would.

    A PATH is a file or a folder. Piped to `git apply -R`, the output reverses changes to text.
    """

    async def show(keel: api.Keel) -> None:
        id = await _session_id(keel, session, is_all)
        for path in paths:
            if not os.path.lexists(path):
                await _pending_at(keel, id, path)
        patch = await keel.changes.patch(paths or None, id)
        if sys.stdout.isatty():
            _show_patch(patch.data)
        else:
            click.echo(patch.data, nl=False)
        for line in patch.omitted:
            warn(api.escape_invisible(line))
        if not (patch.data or patch.omitted):
            echo(_NOTHING_PENDING, err=True)
        await _mention_uncertain_files(keel, id, paths)
        await _mention_other_sessions(keel, id)

    with_keel(show)


@click.command()
@session_option
@_all_option
@_prompt_option
@_places
def keep(session: str | None, is_all: bool, prompt: int | None, places: tuple[str, ...]) -> None:
    """Accept the agent's changes, in all files or some.

    A PATH is a file or a folder, and PATH:LINE is the hunk on that line. `keel revert` leaves alone
    what is kept; `keel undo` does not.
    """

    async def keep_chosen(keel: api.Keel) -> None:
        id, kept = await _session_id(keel, session, is_all), []
        for only in await _filters(keel, id, prompt, places):
            kept += await keel.changes.keep(only)
        names = ", ".join(dict.fromkeys(api.display_path(file, Path.cwd()) for file in kept))
        echo(f"Kept {api.escape_invisible(names)}." if names else _NOTHING_PENDING)
        await _mention_uncertain_files(keel, id, places)
        await _mention_other_sessions(keel, id)

    with_keel(keep_chosen)


@click.command()
@session_option
@_all_option
@_prompt_option
@click.option("--reason", default="", metavar="TEXT", help="Tell the model why.")
@_places
def revert(
    session: str | None, is_all: bool, prompt: int | None, reason: str, places: tuple[str, ...]
) -> None:
    """Reverse the agent's changes, in all files or some.

    A PATH is a file or a folder, and PATH:LINE is the hunk on that line. What you have kept or
    edited since stays, and so does the conversation. Exits with 1 if a conflict left something as
    it was.
    """

    async def revert_chosen(keel: api.Keel) -> api.UndoResult:
        id, total = await _session_id(keel, session, is_all), api.UndoResult(Path.cwd())
        for only in await _filters(keel, id, prompt, places):
            result = await keel.changes.revert(only, reason)
            total.files = tuple(dict.fromkeys(total.files + result.files))
            total.conflicts += result.conflicts
            total.notes = list(dict.fromkeys(total.notes + result.notes))
        echo(str(total))
        await _mention_uncertain_files(keel, id, places)
        await _mention_other_sessions(keel, id)
        return total

    sys.exit(1 if with_keel(revert_chosen).conflicts else 0)


async def _session_id(keel: "api.Keel", session: str | None, is_all: bool) -> str | None:
    """Return None for all sessions."""
    if is_all and session:
        raise click.UsageError("Give --all or --session, not both.")
    return None if is_all else (await named_or_last(keel, session)).id


async def _filters(
    keel: "api.Keel", session: str | None, prompt: int | None, places: tuple[str, ...]
) -> list["api.HunkFilter"]:
    """Check every place before any is acted on. Hunks go by id, since a revert shifts lines."""
    if prompt is not None and session is None:
        raise click.UsageError("A prompt's position belongs to one session. Leave out --all.")
    whole = api.HunkFilter(session=session, turn=False if prompt is None else prompt)
    if not places:
        return [whole] if prompt is not None or await keel.changes.pending(None, session) else []
    files, hunks = list[Path](), list[tuple[Path, int]]()
    for place in places:
        match = _PATH_AND_LINE.fullmatch(place)
        if not match or os.path.lexists(place):
            files += [file.path for file in await _pending_at(keel, session, place)]
        elif prompt is not None:
            raise click.UsageError("Give --prompt or PATH:LINE, not both.")
        else:
            hunks.append(await keel.changes.hunk_at(match[1], int(match[2]) - 1))
    filters = [replace(whole, path=p, hunk=id) for p, id in dict.fromkeys(hunks) if p not in files]
    return [*filters, replace(whole, path=files)] if files else filters


async def _pending_at(keel: "api.Keel", session: str | None, path: str) -> list["api.PendingFile"]:
    """A path whose changes are all kept is no mistake, but one that has had none may be a typo."""
    if files := await keel.changes.pending(path, session):
        return files
    if await keel.changes.uncertain_files(path, session):
        return []
    if session is None:
        raise api.KeelError(f"No change is pending in {path}. `keel changes --all` lists them.")
    changed = await (await keel.sessions.get(session)).changed_files()
    if any(file.path.is_relative_to(Path(path).resolve()) for file in changed):
        return []
    hint = "`keel changes` lists them."
    if await keel.changes.pending(path):
        hint = "Another session has: add --all."
    raise api.KeelError(f"This session has no change in {path}. {hint}")


async def _mention_uncertain_files(
    keel: "api.Keel", session: str | None, paths: tuple[str, ...]
) -> None:
    if files := await keel.changes.uncertain_files(paths or None, session):
        names = [api.display_path(file, Path.cwd()) for file in files[:_MAX_NAMED_FILES]]
        if more := len(files) - len(names):
            names.append(f"{more:,} more")
        warn(
            "Left out, because the change may not be the agent's: "
            f"{api.escape_invisible(', '.join(names))}. `keel restore PATH` takes one back."
        )


async def _mention_other_sessions(keel: "api.Keel", session: str | None) -> None:
    if session and (count := await keel.changes.count_files_of_others(session)):
        files = "1 file" if count == 1 else f"{count:,} files"
        warn(f"Other sessions have pending changes in {files}. --all includes them.")


def _show_patch(patch: bytes) -> None:
    from keel.cli.screen import colour_wanted

    for line in _styled_lines(patch.decode(errors="backslashreplace")):
        click.echo(line, color=colour_wanted())


def _styled_lines(patch: str) -> Iterator[str]:
    from keel.cli.screen import DIFF_COLOURS

    is_header = False
    for line in patch.split("\n")[:-1]:
        is_header = line.startswith("diff ") or (is_header and not line.startswith("@@"))
        text = api.escape_for_terminal(line)
        yield (
            click.style(text, bold=True)
            if is_header
            else click.style(text, DIFF_COLOURS.get(line[:1]))
        )

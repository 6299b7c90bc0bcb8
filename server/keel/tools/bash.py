"""`bash`: runs a shell command."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.conversation.text import well_formed
from keel.tools.bounded import Spool
from keel.tools.environment import command_environment
from keel.tools.paths import located
from keel.tools.saving import save_before_command
from keel.tools.shell import invocation
from keel.tools.terminal import Terminal
from keel.tools.tool import (
    Limits,
    Output,
    Tool,
    ToolContext,
    argument,
)
from keel.wording import Wording
from keel.workspace.process import Ending, run_process

_say = Wording("tools/bash")
_say_of_saving = Wording("tools/saving")

_SHOW_EVERY_SECONDS = 0.25
_MOST_SHOWN = 2000


class Bash(Struct, rename="camel"):
    command: Annotated[str, Meta(min_length=1)]
    timeout: Annotated[int, Meta(gt=0, le=600_000)] = 120_000
    """In milliseconds."""
    workdir: str = "."
    background: bool = False


async def bash(call: Bash, context: ToolContext) -> Output:
    command, folder = well_formed(call.command), located(call.workdir, context)
    if "\0" in command:
        raise ToolError(_say("nul"))
    only_reads = await context.guard.shell(command, folder, context.settings.shell)
    unsaved = _old_text_note(context) if only_reads else await save_before_command(context)
    if not folder.is_dir():
        raise ToolError(_say("no-folder", path=context.shown(folder)))
    environment = command_environment(context.settings, context.guard.policy.folders)
    arguments, environment = invocation(command, context.settings.shell, environment)
    if call.background:
        job = context.jobs.start(arguments, folder, environment)
        return Output("\n".join(filter(None, [_say("started", id=job.id, log=job.log), unsaved])))
    terminal, live = Terminal(), _Live(context.show)
    # Of a long log the ends matter, while a file that is read is wanted whole.
    most = min(context.limits.bytes, context.settings.tool_output.shell_max_bytes)
    with Spool(replace(context, limits=Limits(context.limits.lines, most))) as spool:

        def take(data: bytes) -> None:
            text = terminal.feed(data)
            spool.write(text)
            live.write(text)

        with closing(live):
            seconds = call.timeout / 1000
            ending = await run_process(arguments, folder, environment, seconds, take)
        spool.write(terminal.finish())
        # Notes come last, where they survive as part of the tail.
        for note in filter(None, [*_notes(ending, call), unsaved]):
            spool.write(f"\n{note}" if spool.mid_line else note)
        output = spool.finish()
    return output if output.text.strip() or output.output else Output(_say("no-output"))


BASH = Tool("bash", Bash, bash, kind="execute", title=argument("command"))


class _Live:
    """Shows the newest output a few times a second. The result has the whole."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._unshown = show, ""
        self._timer: asyncio.TimerHandle | None = None

    def write(self, text: str) -> None:
        self._unshown = (self._unshown + text)[-_MOST_SHOWN:]
        if self._unshown and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_SHOW_EVERY_SECONDS, self._flush)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _flush(self) -> None:
        text, self._unshown, self._timer = self._unshown, "", None
        self._show(text)


def _old_text_note(context: ToolContext) -> str | None:
    """A command that only reads is not worth a question, but it may print old text."""
    paths = ", ".join(map(context.shown, context.files.awaiting_save()))
    return _say_of_saving("not-saved", paths=paths) if paths else None


def _notes(ending: Ending, call: Bash) -> Iterator[str]:
    if ending.code is None:
        yield _say("timed-out", milliseconds=call.timeout)
    elif ending.code < 0:
        names = {known.value: known.name for known in signal.Signals}
        yield _say("signal", name=names.get(-ending.code, -ending.code))
    elif ending.code:
        yield _say("exit-code", code=ending.code)
    if ending.left_jobs:
        yield _say("jobs-ended")

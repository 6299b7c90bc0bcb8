"""`bash`: runs a shell command."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.conversation.text import sanitize_unicode
from keel.execution.executor import ProcessResult, ProcessSpec
from keel.prompt_files import PromptFile
from keel.tools.environment import command_environment
from keel.tools.paths import checked_path
from keel.tools.save_before_command import save_before_command
from keel.tools.shell import shell_invocation
from keel.tools.terminal_output import TerminalOutputFilter
from keel.tools.tool import (
    Action,
    CallInterrupted,
    OutputLimits,
    Tool,
    ToolContext,
    ToolOutcome,
    argument,
)
from keel.tools.truncation import OutputSpool

_prompt = PromptFile("tools/bash")
_say_of_calls = PromptFile("calls")
_saving_prompt = PromptFile("tools/saving")

_SHOW_EVERY_SECONDS = 0.25
_MOST_SHOWN = 2000


class Bash(Struct, rename="camel"):
    command: Annotated[str, Meta(min_length=1)]
    timeout: Annotated[int, Meta(gt=0, le=600_000)] = 120_000
    """In milliseconds."""
    workdir: str = "."
    background: bool = False


async def bash(call: Bash, context: ToolContext) -> Action:
    command, folder = sanitize_unicode(call.command), checked_path(call.workdir, context)
    if "\0" in command:
        raise ToolError(_prompt("nul"))
    only_reads = await context.guard.authorize_command(command, folder, context.settings.shell)
    unsaved = _old_text_note(context) if only_reads else await save_before_command(context)
    if not folder.is_dir():
        raise ToolError(_prompt("no-folder", path=context.display_path(folder)))
    environment = command_environment(context.settings, context.guard.policy.folders)
    arguments, environment = shell_invocation(command, context.settings.shell, environment)
    spec = ProcessSpec(arguments, folder, environment)
    if call.background:
        return partial(_start_job, command, spec, unsaved, context)
    return partial(_run, replace(spec, timeout=call.timeout / 1000), unsaved, context)


async def _start_job(
    command: str, spec: ProcessSpec, unsaved: str | None, context: ToolContext
) -> ToolOutcome:
    job = context.jobs.start(command, spec, context.executor)
    return ToolOutcome(
        "\n".join(filter(None, [_prompt("started", id=job.id, log=job.log), unsaved]))
    )


async def _run(spec: ProcessSpec, unsaved: str | None, context: ToolContext) -> ToolOutcome:
    terminal, live = TerminalOutputFilter(), _Live(context.stream_output)
    # Of a long log the ends matter, while a file that is read is wanted whole.
    most = min(context.limits.bytes, context.settings.tool_output.shell_max_bytes)
    with OutputSpool(replace(context, limits=OutputLimits(context.limits.lines, most))) as spool:

        def take(data: bytes) -> None:
            text = terminal.feed(data)
            spool.write(text)
            live.write(text)

        def finish(*notes: str | None) -> ToolOutcome:
            spool.write(terminal.finish())
            # Notes come last, where they survive as part of the tail.
            for note in filter(None, [*notes, unsaved]):
                spool.write(f"\n{note}" if spool.mid_line else note)
            return spool.finish()

        try:
            with closing(live):
                result = await context.executor.run(spec, take)
        except asyncio.CancelledError:
            output = finish(_say_of_calls("interrupted"))
            raise CallInterrupted(replace(output, status="cancelled")) from None
        output = finish(*_notes(result, spec))
    if not (output.text.strip() or output.output):
        output = ToolOutcome(_prompt("no-output"))
    return replace(output, exit_code=result.exit_code)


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
    paths = ", ".join(map(context.display_path, context.files.awaiting_save()))
    return _saving_prompt("not-saved", paths=paths) if paths else None


def _notes(result: ProcessResult, spec: ProcessSpec) -> Iterator[str]:
    if result.exit_code is None:
        yield _prompt("timed-out", milliseconds=round((spec.timeout or 0) * 1000))
    elif result.exit_code < 0:
        names = {known.value: known.name for known in signal.Signals}
        yield _prompt("signal", name=names.get(-result.exit_code, -result.exit_code))
    elif result.exit_code:
        yield _prompt("exit-code", code=result.exit_code)
    if result.left_jobs:
        yield _prompt("jobs-ended")

"""The `bash` tool: runs a shell command."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.execution.executor import ProcessResult, ProcessSpec
from keel.permissions.sandbox.access import parse_access
from keel.permissions.sandbox.authorization import CommandRequest
from keel.prompt_files import PromptFile
from keel.tools.checkpoint import ProgramAction, begin_checkpoint
from keel.tools.environment import command_environment
from keel.tools.paths import checked_path
from keel.tools.sandboxing.job_watch import WatchedJob
from keel.tools.sandboxing.launch import Launch, authorize_launch
from keel.tools.save_before_command import save_before_command, unsaved_files_note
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
_calls_prompt = PromptFile("calls")

_FLUSH_SECONDS = 0.25
_MAX_STREAMED_CHARS = 2000


class Bash(Struct, rename="camel"):
    command: Annotated[str, Meta(min_length=1)]
    timeout: Annotated[int, Meta(gt=0, le=600_000)] = 120_000
    """The timeout is in milliseconds."""
    workdir: str = "."
    background: bool = False
    access: list[str] | str = []
    reason: str = ""


async def bash(call: Bash, context: ToolContext) -> Action:
    command, folder = call.command, checked_path(call.workdir, context)
    if "\0" in command:
        raise ToolError(_prompt("nul"))
    items = [call.access] if isinstance(call.access, str) else call.access
    request = CommandRequest(
        command, folder, parse_access(items, folder), call.reason, call.background
    )
    launch = await authorize_launch(request, context)
    if launch.may_change_files:  # Another command is not worth a question, but still gets the note.
        await save_before_command(context)
    unsaved_note = unsaved_files_note(context)
    if not folder.is_dir():
        raise ToolError(_prompt("no-folder", path=context.display_path(folder)))
    environment = command_environment(context.settings, context.guard.policy.folders)
    arguments, environment = shell_invocation(command, context.settings.shell, environment)
    spec = ProcessSpec(arguments, folder, environment)
    if call.background:
        return partial(_start_job, command, spec, launch, unsaved_note, context)
    run = partial(_run, replace(spec, timeout=call.timeout / 1000), launch, unsaved_note, context)
    if not launch.needs_checkpoint:
        return run
    return ProgramAction(run, command, launch.reaches_outside, launch.grant)


async def _start_job(
    command: str,
    spec: ProcessSpec,
    launch: Launch,
    unsaved_note: str | None,
    context: ToolContext,
) -> ToolOutcome:
    checkpoint = await begin_checkpoint(context, "job", command, launch.reaches_outside)
    try:
        executor = launch.executor
        if launch.grant and launch.needs_checkpoint:
            known = await context.changes.checkpoints.repositories(checkpoint.roots)
            executor = WatchedJob(executor, launch.grant, checkpoint, known, context)
        job = context.jobs.start(command, spec, executor)
    except BaseException:
        context.changes.checkpoints.end(checkpoint)
        raise
    job.task.add_done_callback(lambda _: context.changes.checkpoints.end(checkpoint))
    started = _prompt("started", id=job.id, log=job.log)
    text = f"{started}\n{unsaved_note}" if unsaved_note else started
    return ToolOutcome(text, sandbox=launch.confinement)


async def _run(
    spec: ProcessSpec, launch: Launch, unsaved_note: str | None, context: ToolContext
) -> ToolOutcome:
    terminal, live = TerminalOutputFilter(), _LiveOutput(context.stream_output)
    # Commands get a lower limit than `read`, because only the ends of a long log matter.
    max_bytes = min(context.limits.bytes, context.settings.tool_output.shell_max_bytes)
    limits = OutputLimits(context.limits.lines, max_bytes)
    with OutputSpool(replace(context, limits=limits)) as spool:

        def on_output(data: bytes) -> None:
            text = terminal.feed(data)
            spool.write(text)
            live.write(text)

        def finish(*notes: str | None) -> ToolOutcome:
            spool.write(terminal.finish())
            # Notes come last, where they survive as part of the tail.
            for note in filter(None, [*notes, unsaved_note]):
                spool.write(f"\n{note}" if spool.mid_line else note)
            return replace(spool.finish(), sandbox=launch.confinement)

        try:
            with closing(live):
                result = await launch.executor.run(spec, on_output)
        except asyncio.CancelledError:
            output = finish(_calls_prompt("interrupted"))
            raise CallInterrupted(replace(output, status="cancelled")) from None
        output = finish(*_notes(result, spec))
    if not (output.text.strip() or output.output):
        output = replace(output, text=_prompt("no-output"))
    return replace(output, exit_code=result.exit_code)


BASH = Tool("bash", Bash, bash, kind="execute", title=argument("command"))


class _LiveOutput:
    """Streams the newest output to the user a few times a second."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._pending = show, ""
        self._timer: asyncio.TimerHandle | None = None

    def write(self, text: str) -> None:
        self._pending = (self._pending + text)[-_MAX_STREAMED_CHARS:]
        if self._pending and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self._flush)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _flush(self) -> None:
        text, self._pending, self._timer = self._pending, "", None
        self._show(text)


def _notes(result: ProcessResult, spec: ProcessSpec) -> Iterator[str]:
    if result.exit_code is None:
        yield _prompt("timed-out", milliseconds=round((spec.timeout or 0) * 1000))
    elif result.exit_code < 0:
        names = {member.value: member.name for member in signal.Signals}
        yield _prompt("signal", name=names.get(-result.exit_code, -result.exit_code))
    elif result.exit_code:
        yield _prompt("exit-code", code=result.exit_code)
    if result.left_jobs:
        yield _prompt("jobs-ended")

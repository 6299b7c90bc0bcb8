"""Commands that run in the background. They outlive the turn, but not the Keel process."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from keel.conversation.entries import Reminder
from keel.conversation.errors import ToolError
from keel.conversation.text import truncate
from keel.execution.executor import Executor, ProcessSpec
from keel.prompt_files import PromptFile
from keel.store.outputs import OutputFiles
from keel.tools.terminal_output import TerminalOutputFilter

_prompt = PromptFile("tools/job")
_logger = logging.getLogger(__name__)

MAX_RUNNING_JOBS = 8
MAX_LOG_BYTES = 2**20
_TAIL_LINES = 10
_TAIL_CHARACTERS = 1000
_MAX_TITLE_CHARS = 120


class Job:
    """A background command, which starts as soon as this object is created."""

    def __init__(self, command: str, spec: ProcessSpec, executor: Executor, log: Path) -> None:
        self.id, self.command, self.log = log.stem, command, log
        self.state = _prompt("running")
        self.reported = False
        """True once the model has been told that the job has ended."""
        self._tail = ""
        log.touch()
        self.task = asyncio.create_task(self._run(spec, executor))

    @property
    def running(self) -> bool:
        return not self.task.done()

    @property
    def title(self) -> str:
        return truncate(self.command, _MAX_TITLE_CHARS)

    def summary(self) -> str:
        return _prompt("summary", id=self.id, command=self.title, state=self.state, log=self.log)

    def report(self) -> str:
        lines = "\n".join(self._tail.rstrip().split("\n")[-_TAIL_LINES:])
        return _prompt("report", summary=self.summary(), lines=lines) if lines else self.summary()

    async def stop(self) -> None:
        if self.task.cancel():
            self.state = _prompt("stopped")
            await asyncio.wait([self.task])

    async def _run(self, spec: ProcessSpec, executor: Executor) -> None:
        terminal = TerminalOutputFilter()
        try:
            result = await executor.run(spec, lambda data: self._write(terminal.feed(data)))
            self.state = _prompt("exited", code=result.exit_code)
            if result.left_jobs:
                self.state = _prompt("left-others", state=self.state)
        except OSError as error:
            self.state = _prompt("failed", reason=error.strerror)
        finally:
            self._write(terminal.finish())

    def _write(self, text: str) -> None:
        self._tail = (self._tail + text)[-_TAIL_CHARACTERS:]
        try:
            with self.log.open("ab") as file:
                file.write(text.encode())
                size = file.tell()
            if size > MAX_LOG_BYTES:
                kept = self.log.read_bytes()[-MAX_LOG_BYTES // 2 :].decode(errors="ignore")
                self.log.write_bytes(f"{_prompt('log-cut')}\n{kept}".encode())
        except OSError as error:  # A full disk is no reason to end a server.
            self._tail += f"\n{_prompt('log-failed', reason=error.strerror)}\n"


class Jobs:
    """One session's background commands."""

    def __init__(self, outputs: OutputFiles, on_end: Callable[[], None] = lambda: None) -> None:
        self._outputs, self._on_end = outputs, on_end
        self.by_id: dict[str, Job] = {}

    def start(self, command: str, spec: ProcessSpec, executor: Executor) -> Job:
        """Start a job. `command` is the text that names it in lists and reports."""
        if len(self._running()) >= MAX_RUNNING_JOBS:
            raise ToolError(_prompt("too-many", count=MAX_RUNNING_JOBS))
        job = Job(command, spec, executor, self._outputs.new_path())
        job.task.add_done_callback(lambda _: self._on_end())
        self.by_id[job.id] = job
        return job

    def pending_updates(self) -> Reminder | None:
        """Return a reminder about the jobs that have ended since the previous step, if any."""
        ended = [job for job in self.by_id.values() if not (job.running or job.reported)]
        for job in ended:
            job.reported = True
        return Reminder("jobs", "\n\n".join(job.report() for job in ended)) if ended else None

    async def close(self) -> None:
        """Stop all running jobs, and log which ones were stopped."""
        running = self._running()
        await asyncio.gather(*(job.stop() for job in running))
        for job in running:
            _logger.warning("Keel ended the background job %r. Its log: %s", job.title, job.log)

    def _running(self) -> list[Job]:
        return [job for job in self.by_id.values() if job.running]

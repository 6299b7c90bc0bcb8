"""Commands that run in the background: they outlive the turn, but not the window."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from keel.conversation.entries import Reminder
from keel.conversation.errors import ToolError
from keel.conversation.text import truncate
from keel.execution.executor import Executor, ProcessSpec
from keel.store.outputs import Outputs
from keel.tools.terminal import Terminal
from keel.wording import Wording

_say = Wording("tools/job")
_logger = logging.getLogger(__name__)

MOST_RUNNING = 8
LARGEST_LOG = 2**20
_TAIL_LINES, _TAIL_CHARACTERS = 10, 1000
_LONGEST_TITLE = 120


class Job:
    """Making one starts it."""

    def __init__(self, command: str, spec: ProcessSpec, executor: Executor, log: Path) -> None:
        self.id, self.command, self.log = log.stem, command, log
        self.state = _say("running")
        self.reported = False
        """Whether the model knows that it has ended."""
        self._tail = ""
        log.touch()
        self.task = asyncio.create_task(self._run(spec, executor))

    @property
    def running(self) -> bool:
        return not self.task.done()

    @property
    def title(self) -> str:
        return truncate(self.command, _LONGEST_TITLE)

    def summary(self) -> str:
        return _say("summary", id=self.id, command=self.title, state=self.state, log=self.log)

    def report(self) -> str:
        lines = "\n".join(self._tail.rstrip().split("\n")[-_TAIL_LINES:])
        return _say("report", summary=self.summary(), lines=lines) if lines else self.summary()

    async def stop(self) -> None:
        if self.task.cancel():
            self.state = _say("stopped")
            await asyncio.wait([self.task])

    async def _run(self, spec: ProcessSpec, executor: Executor) -> None:
        terminal = Terminal()
        try:
            result = await executor.run(spec, lambda data: self._write(terminal.feed(data)))
            self.state = _say("exited", code=result.exit_code)
            if result.left_jobs:
                self.state = _say("left-others", state=self.state)
        except OSError as error:
            self.state = _say("failed", reason=error.strerror)
        finally:
            self._write(terminal.finish())

    def _write(self, text: str) -> None:
        self._tail = (self._tail + text)[-_TAIL_CHARACTERS:]
        try:
            with self.log.open("ab") as file:
                file.write(text.encode())
                size = file.tell()
            if size > LARGEST_LOG:
                kept = self.log.read_bytes()[-LARGEST_LOG // 2 :].decode(errors="ignore")
                self.log.write_bytes(f"{_say('log-cut')}\n{kept}".encode())
        except OSError as error:  # A full disk is no reason to end a server.
            self._tail += f"\n{_say('log-failed', reason=error.strerror)}\n"


class Jobs:
    """One session's background commands."""

    def __init__(self, outputs: Outputs, on_end: Callable[[], None] = lambda: None) -> None:
        self._outputs, self._on_end = outputs, on_end
        self.by_id: dict[str, Job] = {}

    def start(self, command: str, spec: ProcessSpec, executor: Executor) -> Job:
        """`command` is the text that names the job in lists and reports."""
        if len(self._running()) >= MOST_RUNNING:
            raise ToolError(_say("too-many", count=MOST_RUNNING))
        job = Job(command, spec, executor, self._outputs.new())
        job.task.add_done_callback(lambda _: self._on_end())
        self.by_id[job.id] = job
        return job

    def news(self) -> Reminder | None:
        """Called at each boundary: which jobs have ended since the last."""
        ended = [job for job in self.by_id.values() if not (job.running or job.reported)]
        for job in ended:
            job.reported = True
        return Reminder("jobs", "\n\n".join(job.report() for job in ended)) if ended else None

    async def close(self) -> None:
        """Called when the window closes."""
        running = self._running()
        await asyncio.gather(*(job.stop() for job in running))
        for job in running:
            _logger.warning("Keel ended the background job %r. Its log: %s", job.title, job.log)

    def _running(self) -> list[Job]:
        return [job for job in self.by_id.values() if job.running]

"""Drives the real `keel.api` in process, with a fake editor and a person who answers."""

import asyncio

from keel.api import Keel, Notice, Submission
from tests.support.editor import FakeEditor


class Harness:
    def __init__(self, *folders, session=None, can_save=False):
        self.editor = FakeEditor(can_save)
        self.folders, self.session_id = list(folders), session
        self.session = _SessionById(self)
        self._start()

    def _start(self):
        self.keel = Keel(*self.folders, ask=self.editor.ask, editor=self.editor)
        self.runtime = self.keel._runtime
        """The runtime is exposed for the few tests that look beneath the API."""
        self.events = []
        self.keel.events.subscribe(self.events.append)

    async def restart(self):
        await self.keel.close()
        self._start()

    async def new_session(self):
        self.session_id = (await self.keel.sessions.create()).id
        self.keel.sessions.make_current(self.session_id)
        return self.session_id

    async def send(self, text, **options):
        self.keel.sessions.make_current(self.session_id or await self.new_session())
        await self.session.prompt(Submission(text, **options))

    async def wait(self):
        return await self.session.wait()

    async def run_turn(self, text="Go on.", **options):
        """Runs a whole turn, which has to succeed."""
        await self.send(text, **options)
        ended = await self.wait()
        assert (ended.outcome, ended.message) == ("done", "")

    async def run_failing_turn(self, text="Go on.", **options):
        """Runs a whole turn, which has to fail, and returns why."""
        await self.send(text, **options)
        ended = await self.wait()
        assert ended.outcome == "failed"
        return ended.message

    async def cancel(self):
        return await self.session.cancel()

    async def entries(self, kind=object):
        log = (await self.session.state()).log
        return [entry for entry in log.branch if isinstance(entry, kind)]

    async def context_report(self, file=None):
        return await self.keel.inspector.report(self.session_id, file)

    def events_of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def notices(self):
        return [event.message for event in self.events_of(Notice)]


class _SessionById:
    """Forwards each call to the `Session` with the harness's `session_id`, across restarts."""

    def __init__(self, harness):
        self._harness = harness

    def __getattr__(self, name):
        async def call(*arguments, **options):
            session = await self._harness.keel.sessions.get(self._harness.session_id)
            return await getattr(session, name)(*arguments, **options)

        return call


async def until(condition):
    while not condition():  # The test's own timeout ends this.
        await asyncio.sleep(0.005)


def write_files(folder, files):
    """Creates files from {relative path: text or bytes}."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

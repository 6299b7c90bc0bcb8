"""One window of Keel: the real Service, at a `Desk`."""

import asyncio

from keel.agent.prompting.submission import Submission
from keel.agent.service import Service
from keel.conversation.events import Notice
from tests.support.editor import Desk


class Window:
    def __init__(self, *folders, session=None, can_save=False):
        self.desk = Desk(can_save)
        self.folders, self.session = list(folders), session
        self._start()

    def _start(self):
        self.service = Service(self.folders, self.desk.ask, self.desk)
        self.events = []
        self.service.subscribe(self.events.append)

    async def restart(self):
        await self.service.close()
        self._start()

    async def send(self, text, **options):
        self.session = self.session or await self.service.new_session()
        await self.service.prompt(self.session, Submission(text, **options))

    async def wait(self):
        return await self.service.wait(self.session)

    async def say(self, text="Go on.", **options):
        """Runs a whole turn, which has to go well."""
        await self.send(text, **options)
        ended = await self.wait()
        assert (ended.outcome, ended.message) == ("done", "")

    async def fail(self, text="Go on.", **options):
        """Runs a whole turn, which has to fail, and returns why."""
        await self.send(text, **options)
        ended = await self.wait()
        assert ended.outcome == "failed"
        return ended.message

    async def cancel(self):
        await self.service.cancel(self.session)

    async def entries(self, kind=object):
        log = (await self.service.session(self.session)).log
        return [entry for entry in log.branch if isinstance(entry, kind)]

    async def report(self, file=None):
        return await self.service.inspect(self.session, file)

    def heard(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def notices(self):
        return [event.message for event in self.heard(Notice)]


async def until(condition):
    while not condition():  # The test's own timeout ends this.
        await asyncio.sleep(0.005)


def write(folder, files):
    """Creates files from {relative path: text or bytes}."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

"""One session's append-only log: in memory, written through to the store, under a lock."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec
from filelock import FileLock, Timeout

from keel.conversation.entries import Entry, Reply, Rewind, active_branch
from keel.conversation.errors import KeelError
from keel.conversation.parts import ReplyPart, append_fragments, join_fragments
from keel.conversation.text import sanitize_value
from keel.conversation.usage import Finish
from keel.locations import ensure_private_folder
from keel.store.errors import StoreError, translate_errors
from keel.store.store import Store

FLUSH_SECONDS = 0.2
_LOCK_ATTEMPTS, _LOCK_POLL_SECONDS = 50, 0.01


class SessionBusyError(KeelError):
    def __init__(self) -> None:
        super().__init__(
            "This session is running in another window. "
            "Wait for it, fork it, or start a new session."
        )


class SessionLog:
    def __init__(self, store: Store, session: str, on_entry: Callable[[Entry], None]) -> None:
        self.store, self.session, self._on_entry = store, session, on_entry
        self._folder = store.session(session).folder
        self.entries = store.entries(session)
        self.branch = active_branch(self.entries)
        """The entries that were not rewound. The list only grows; a rewind makes a new one."""
        self._reply: Reply | None = None
        self._unjoined: list[ReplyPart] = []
        self.lock_file = store.folder / "locks" / f"{session}.lock"
        self._lock = FileLock(self.lock_file, blocking=False, thread_local=False)
        self._row: int | None = None
        self._unwritten: list[ReplyPart] = []
        self._timer: asyncio.TimerHandle | None = None

    @property
    def streaming(self) -> Reply | None:
        """The reply that is arriving. It joins the branch when it is finished."""
        # Joining copies the reply's text, so it is done on demand and not for every fragment.
        if self._reply and self._unjoined:
            append_fragments(self._reply.parts, *self._unjoined)
            self._unjoined = []
        return self._reply

    def lock(self) -> None:
        """Take the lock that appending requires. The system releases it if the process dies."""
        if not self._try_to_lock():
            raise SessionBusyError
        try:
            self.catch_up()
        except BaseException:
            self.unlock()
            raise

    def unlock(self) -> None:
        self._lock.release()

    def is_locked_elsewhere(self) -> bool:
        if is_free := self._try_to_lock():
            self.unlock()  # The lock is reentrant, so this process keeps any earlier hold.
        return not is_free

    async def stays_locked_elsewhere(self) -> bool:
        """Wait a moment first, since a window that only looks at a session locks it briefly."""
        for _ in range(_LOCK_ATTEMPTS):
            if not self.is_locked_elsewhere():
                return False
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        return True

    async def lock_soon(self) -> None:
        """Like `lock`, but wait a moment for a window that holds the lock briefly."""
        for _ in range(_LOCK_ATTEMPTS):
            with suppress(SessionBusyError):
                return self.lock()
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        raise SessionBusyError

    def catch_up(self) -> None:
        """Load what another process has appended, including the rest of a partial reply."""
        if (folder := self.store.session(self.session).folder) != self._folder:
            raise KeelError(f"This session has been moved to {folder}. Open it again.")
        start = max(len(self.entries) - 1, 0)
        stored = self.store.entries(self.session, start=start)
        if stored != self.entries[start:]:
            self.entries = self.entries[:start] + stored
            self.branch = active_branch(self.entries)

    def append(self, *entries: Entry, along_with: Callable[[], None] | None = None) -> None:
        """Store the entries, in one transaction with whatever `along_with` writes."""
        assert self._lock.is_locked and self._reply is None
        if not entries:
            return
        for position, entry in enumerate(entries, len(self.entries)):
            entry.position = position
        try:
            msgspec.json.encode(entries)
        except UnicodeEncodeError:  # What is kept in memory has to equal what is stored.
            entries = sanitize_value(entries)
        with self.store.transaction():
            for entry in entries:
                self.store.add_entry(self.session, entry)
            if along_with:
                along_with()
        for entry in entries:
            self._add_to_memory(entry)

    def begin_reply(self, reply: Reply) -> None:
        reply.position = len(self.entries)
        self._reply, self._row, self._unwritten = reply, None, []

    def stream(self, fragment: ReplyPart) -> None:
        """Add a fragment to the reply. It reaches the store within `FLUSH_SECONDS`."""
        assert self._reply
        self._unjoined.append(fragment)
        self._unwritten.append(fragment)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._flush_on_timer)

    def finish_reply(self, finish: Finish) -> None:
        reply = self.streaming
        assert reply
        reply.finish = finish
        try:
            self._flush()
        finally:
            self._reply = None
        self._add_to_memory(reply)

    def _try_to_lock(self) -> bool:
        with translate_errors(self.lock_file), suppress(Timeout):
            ensure_private_folder(self.lock_file.parent)
            self._lock.acquire()
        return self._lock.is_locked

    def _flush_on_timer(self) -> None:
        with suppress(StoreError):  # The text is kept; the last flush tries again and reports it.
            self._flush()

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        with self.store.transaction():
            if (row := self._row) is None:
                assert self.streaming
                row = self.store.add_entry(self.session, self.streaming)
            else:
                ending = [self._reply.finish] if self._reply and self._reply.finish else []
                self.store.add_parts(row, [*join_fragments(self._unwritten), *ending])
        self._row, self._unwritten = row, []

    def _add_to_memory(self, entry: Entry) -> None:
        self.entries.append(entry)
        if isinstance(entry, Rewind):
            self.branch = active_branch(self.entries)
        else:
            self.branch.append(entry)
        self._on_entry(entry)

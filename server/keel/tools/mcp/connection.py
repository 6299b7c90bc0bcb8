"""One run of one MCP server, in the background."""

import asyncio
import importlib
from contextlib import suppress
from pathlib import Path

from keel.config.settings import McpServer
from keel.tools.mcp.client import McpClient, McpError
from keel.tools.mcp.redaction import Redactor


class McpConnection:
    def __init__(
        self, server: McpServer, home: Path, after: "McpConnection | None", redact: Redactor
    ) -> None:
        """It starts once `after` has ended, which may hold a port or a lock."""
        self.server, self._redact = server, redact
        self.client: McpClient | None = None
        self.failure: str | None = None
        """For the user alone: it can quote the server's stderr."""
        self._settled, self._stop = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._run(home, after))

    @property
    def is_starting(self) -> bool:
        return not self._settled.is_set()

    async def wait(self, seconds: float) -> None:
        """Until it is ready or has failed, or the time is up."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._settled.wait(), seconds)

    def stop(self) -> None:
        self._stop.set()

    def fail(self, why: str) -> None:
        self.client, self.failure = None, why
        self.stop()

    async def _run(self, home: Path, after: "McpConnection | None") -> None:
        try:
            if after:
                await after.task
            sdk = await asyncio.to_thread(importlib.import_module, "keel.tools.mcp.sdk")
            if not self._stop.is_set():
                await sdk.run_connection(
                    self.server, home, self._connected, self._stop, self._redact
                )
        except (McpError, ImportError, OSError) as error:
            self.failure = str(error)
        finally:
            self.client = None
            self._settled.set()

    def _connected(self, link: McpClient) -> None:
        self.client = link
        self._settled.set()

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
        """Start the server once the connection `after` has ended, as that may hold a port."""
        self.server, self._redact = server, redact
        self.client: McpClient | None = None
        self.failure: str | None = None
        """Why the server failed. Only the user sees this, since it can quote stderr."""
        self._settled, self._stop = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._run(home, after))

    @property
    def is_starting(self) -> bool:
        return not self._settled.is_set()

    async def wait(self, seconds: float) -> None:
        """Wait until the server is ready or has failed, for at most `seconds`."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._settled.wait(), seconds)

    def stop(self) -> None:
        self._stop.set()

    def fail(self, reason: str) -> None:
        self.client, self.failure = None, reason
        self.stop()

    async def _run(self, home: Path, after: "McpConnection | None") -> None:
        try:
            if after:
                await after.task
            sdk = await asyncio.to_thread(importlib.import_module, "keel.tools.mcp.sdk")
            if not self._stop.is_set():
                await sdk.run_connection(self.server, home, self._ready, self._stop, self._redact)
        except (McpError, ImportError, OSError) as error:
            self.failure = str(error)
        finally:
            self.client = None
            self._settled.set()

    def _ready(self, client: McpClient) -> None:
        self.client = client
        self._settled.set()

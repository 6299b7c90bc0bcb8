import asyncio
import contextlib

import msgspec
import pytest

from keel.config.settings import Settings
from keel.providers.keys import KeyStore
from keel.providers.registry import ProviderRegistry
from tests.support.model import MODELS


@pytest.fixture
async def providers_with():
    """Makes `ProviderRegistry` from the contents of a keel.json."""
    made = []

    def make(**settings):
        made.append(ProviderRegistry(msgspec.convert(settings, Settings), KeyStore()))
        return made[-1]

    yield make
    for providers in made:
        await providers.close()


@pytest.fixture
def connect(model, providers_with):
    """Gets any model, with its provider pointed at the scripted server."""

    async def get(name, *, wire=None, settings=None, **options):
        provider, _, model_id = name.partition("/")
        options = {"baseURL": f"{model.url}/v1", "apiKey": f"key-of-{provider}", **options}
        entry = {"wire": wire, "options": options, "models": {model_id: settings or {}}}
        return await providers_with(provider={provider: entry}).get(name)

    return get


@pytest.fixture
async def provider(wire, connect):
    """Return the default model of each wire format in turn."""
    return await connect(MODELS[wire])


@pytest.fixture
async def serve():
    """Starts a bare loopback server, for what the scripted model does not do."""
    servers, tasks = [], []

    async def start(handle):
        async def guarded(reader, writer):
            tasks.append(asyncio.current_task())
            with contextlib.suppress(ConnectionError, asyncio.CancelledError):
                await handle(reader, writer)
            writer.close()

        servers.append(await asyncio.start_server(guarded, "127.0.0.1", 0))
        return f"http://127.0.0.1:{servers[-1].sockets[0].getsockname()[1]}"

    yield start
    for server in servers:
        server.close()
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)

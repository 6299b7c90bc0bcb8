import compileall
import gc
import json
import os
from pathlib import Path

import pytest

from keel.locations import config_folder
from tests.support.harness import Harness
from tests.support.model import MODELS, WIRES, ScriptedModel

# These run only when they are named on the command line, as .ci/run does.
collect_ignore = [
    "editors",
    "survival",
    "test_benchmarks.py",
    "test_main_job.py",
    "test_platforms.py",
]

_DEVELOPER_VARIABLES = (
    "ANTHROPIC_",
    "OPENAI_",
    "KEEL_",
    "XDG_",
    "OPENCODE_",
    "CLAUDE_CONFIG_DIR",
    "AWS_",
    "AZURE_",
    "GOOGLE_",
    "CLOUD_ML_",
)
_TEST_VARIABLES = "KEEL_TEST_"


def pytest_sessionstart():
    # Containers often set PYTHONDONTWRITEBYTECODE. Without this, every `keel` process that a test
    # starts would then compile the whole server again.
    compileall.compile_dir(Path(__file__).parents[1] / "server", quiet=2)


def pytest_collection_finish():
    # Otherwise each full collection would scan the SDKs and all the collected tests.
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Gives each test an empty home folder and no keys, so that none uses the developer's own."""
    for name in list(os.environ):
        is_developers = name.startswith(_DEVELOPER_VARIABLES) or name.endswith("_API_KEY")
        if is_developers and not name.startswith(_TEST_VARIABLES):
            monkeypatch.delenv(name)
    folder = tmp_path.resolve() / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def model(home, monkeypatch):
    """Points Keel at the scripted model. A bad request or an unused reply fails the test."""
    with ScriptedModel() as scripted:
        for name, value in scripted.environment().items():
            monkeypatch.setenv(name, value)
        config_folder().mkdir(parents=True, exist_ok=True)
        (config_folder() / "keel.json").write_text(json.dumps(scripted.settings))
        yield scripted
    scripted.verify()


@pytest.fixture(params=WIRES)
def wire(request, model, monkeypatch):
    """Runs the test once for each wire format."""
    monkeypatch.setenv("KEEL_MODEL", MODELS[request.param])
    return request.param


@pytest.fixture
async def open_harness(model, project):
    """Opens harnesses, on the project unless other folders are given, and closes them after."""
    harnesses = []

    def open_harness(*folders, **options):
        harnesses.append(Harness(*(folders or [project]), **options))
        return harnesses[-1]

    yield open_harness
    for harness in harnesses:
        await harness.keel.close()


@pytest.fixture
def harness(open_harness):
    return open_harness()


@pytest.fixture
def configure(model):
    """Sets the user's settings, besides those that point Keel at the scripted model."""

    def configure(**settings):
        (config_folder() / "keel.json").write_text(json.dumps(model.settings | settings))

    return configure


@pytest.fixture
def run_calls(harness, model):
    """Makes the calls one step after another, and returns the last result."""

    async def run_calls(*calls, harness=harness):
        model.script(*calls, "Ok.")
        await harness.run_turn()
        return model.requests[-1].results[-1]

    return run_calls

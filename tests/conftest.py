import json
import os

import pytest

from keel.locations import config_folder
from tests.support.harness import Harness
from tests.support.model import MODELS, WIRES, ScriptedModel

_FOREIGN = (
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
_OPT_IN = "KEEL_TEST_"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder and no keys, so that no test meets the developer's own."""
    for name in list(os.environ):
        foreign = name.startswith(_FOREIGN) or name.endswith("_API_KEY")
        if foreign and not name.startswith(_OPT_IN):
            monkeypatch.delenv(name)
    folder = tmp_path.resolve() / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def project(tmp_path):
    """An empty project folder."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def model(home, monkeypatch):
    """The scripted model, with Keel pointed at it. The test fails if it saw anything amiss."""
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
    for each in harnesses:
        await each.keel.close()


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

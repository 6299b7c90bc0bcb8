import os

import pytest

_FOREIGN = ("ANTHROPIC_", "OPENAI_", "KEEL_", "XDG_", "OPENCODE_")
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

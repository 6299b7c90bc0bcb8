import json

import pytest

from keel.config.loading import EditorSettings, load_settings
from keel.config.trust import TrustStore
from keel.locations import config_folder, opencode_folder
from tests.support.harness import write_files


@pytest.fixture
def load(project):
    """Writes the files that are given as {name: value, text or bytes}, and loads the settings."""

    def load(files=None, *, user=None, opencode=None, editor=None, folder=project):
        files = dict(files or {})
        if user is not None:
            files[config_folder() / "keel.json"] = user
        if opencode is not None:
            files[opencode_folder() / "opencode.json"] = opencode
        for name, content in files.items():
            text = json.dumps(content, indent=1) if isinstance(content, dict) else content
            write_files(project, {name: text})
        return load_settings(folder, TrustStore(folder), EditorSettings(editor or {}))

    return load

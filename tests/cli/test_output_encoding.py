import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_reply_reaches_a_pipe_with_a_legacy_encoding(model, project, options):
    model.script("a → 中")
    done = subprocess.run(
        [sys.executable, "-m", "keel", "run", *options, "--model", "local/scripted", "Hi."],
        cwd=project,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    assert "a → 中" in done.stdout.decode()

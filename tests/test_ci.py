from pathlib import Path

from tests.conftest import collect_ignore


def test_ci_runs_every_test_that_is_left_out_by_default():
    script = (Path(__file__).parents[1] / ".ci/run").read_text().replace("\\\n", "")
    (command,) = (line for line in script.splitlines() if line.startswith(".venv/bin/pytest "))
    assert {f"tests/{name}" for name in collect_ignore} <= set(command.split())

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmarks read /proc.")
def test_the_benchmarks_client_still_gets_edits_and_answers():
    command = [sys.executable, "-m", "benchmarks", "--scale", "0.001", "requests"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert "| Code lenses, while a turn streams |" in printed

import subprocess
import sys
from pathlib import Path

import pytest

from keel.locations import data_folder
from tests.support.model import Call

ROOT = Path(__file__).parent.parent


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def run():
        done = python("-m", "examples.demo", cwd=ROOT)
        assert done.returncode == 0, done.stdout + done.stderr
        [shop] = tmp_path.glob("keel-demo-*/shop")
        return done.stdout, shop

    return run


def python(*arguments, cwd):
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, cwd=cwd, input="", capture_output=True, text=True)


def test_without_a_key_the_scripted_model_fixes_a_copy_of_the_example(demo):
    output, shop = demo()

    assert "a scripted model stands in" in output
    assert "The tests pass." in output
    assert python("-m", "unittest", cwd=shop).returncode == 0
    assert "FAILED (failures=1)" in python("-m", "unittest", cwd=ROOT / "examples/shop").stderr
    assert not data_folder().exists()


def test_with_a_key_the_users_model_is_called_and_nothing_is_approved(demo, model, monkeypatch):
    monkeypatch.delenv("KEEL_MODEL")
    monkeypatch.delenv("OPENAI_API_KEY")
    model.script(Call("bash", command="touch approved"), "I may not run that.")

    output, shop = demo()

    assert "ANTHROPIC_API_KEY is set" in output
    assert "Fix the code, never the tests." in model.requests[0].text
    assert not (shop / "approved").exists()

import os
import subprocess
import sys
from typing import get_args

import pytest
from click.testing import CliRunner

from keel.cli.commands import keel
from keel.cli.piped import prompt_from
from keel.cli.run import EFFORTS
from keel.conversation.errors import KeelError
from keel.conversation.model_request import Effort


@pytest.fixture
def pipe(monkeypatch):
    """Makes standard input a pipe, and yields its writing end."""
    reader, writer = os.pipe()
    with os.fdopen(reader) as stdin, os.fdopen(writer, "wb", buffering=0) as end:
        monkeypatch.setattr("sys.stdin", stdin)
        yield end


def test_a_pipe_beside_a_prompt_is_read_only_after_a_dash(pipe, capsys):
    assert (prompt_from(("Look", "here.")), capsys.readouterr().err) == ("Look here.", "")
    pipe.write(b"a\n```\n")
    assert prompt_from(("Look.",)) == "Look."
    assert "end with a dash" in capsys.readouterr().err
    pipe.close()
    assert prompt_from(("Look.", "-")) == "Look.\n\n````\na\n```\n````"
    with pytest.raises(KeelError, match="is empty"):
        prompt_from(("Look.", "-"))


def test_endless_input_is_refused():
    with pytest.raises(KeelError, match="over 8 MB"):
        CliRunner().invoke(keel, ["run"], input=b"y" * (8 * 2**20 + 1), catch_exceptions=False)


def test_a_prompt_in_place_of_a_command_points_to_run():
    done = CliRunner().invoke(keel, ["fix the bug"])
    assert done.exit_code == 2 and "keel run" in done.output


def test_a_deleted_folder_is_named(project, monkeypatch):
    monkeypatch.chdir(project)
    project.rmdir()
    with pytest.raises(KeelError, match="has been deleted"):
        CliRunner().invoke(keel, ["run", "Go."], catch_exceptions=False)


def test_a_run_in_the_home_folder_warns_of_its_reach(model, home, monkeypatch):
    monkeypatch.chdir(home)
    model.script("Hello.")
    done = CliRunner().invoke(keel, ["run", "Hi."])
    assert done.stdout == "Hello.\n" and "whole home folder" in done.stderr


def test_a_run_with_a_tiny_window_says_so(model, configure, project, monkeypatch):
    monkeypatch.chdir(project)
    configure(provider={"ollama": {"options": {"baseURL": f"{model.url}/v1"}}})
    model.script("Hello.")
    done = CliRunner().invoke(keel, ["run", "--model", "ollama/small", "Hi."])
    assert done.exit_code == 0 and "4,096 tokens, too few" in done.stderr


def test_every_effort_is_offered():
    assert get_args(Effort) == EFFORTS


def test_listing_the_commands_imports_nothing_heavy():
    code = "import sys, keel.cli.commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "msgspec", "keel.agent"} & set(loaded)

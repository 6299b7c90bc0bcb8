import json
import os
import socket

import pytest
from click.testing import CliRunner

from keel.cli.commands import keel
from keel.locations import config_folder, data_folder
from keel.store.store import Store
from tests.support.harness import write_files
from tests.support.model import Fail
from tests.support.model.server import Connection

KEY = "scripted-anthropic-key"


@pytest.fixture
def doctor(project, tmp_path, monkeypatch):
    """Returns the exit code and each check's line by its name. The only editors are a test's."""
    monkeypatch.chdir(project)
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def doctor(*options):
        done = CliRunner().invoke(keel, ["doctor", *options], catch_exceptions=False)
        assert KEY not in done.output
        lines = done.output.splitlines()
        return done.exit_code, {line[6:14].strip(): f"{line[:4]} {line[16:]}" for line in lines}

    return doctor


@pytest.fixture
def answers(model, monkeypatch):
    """Sets what the scripted server answers to every GET."""

    def answers(body, status=200):
        monkeypatch.setattr(Connection, "do_GET", lambda self: self.send_json(status, body))

    return answers


@pytest.fixture
def program(doctor, tmp_path):
    def program(name, prints=""):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho '{prints}'\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return program


def listing(*ids, **fields):
    return {"data": [{"id": id, **fields} for id in ids]}


def test_a_sound_setup_passes_with_no_token_spent_and_nothing_changed(
    doctor, answers, model, program, tmp_path
):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    answers(listing("claude-opus-5-5-20260101"))
    program("git")
    for store in ("will be made", "MB"):
        before = files()
        code, lines = doctor()
        assert (code, files(), model.requests) == (0, before, [])
        assert {line[:4] for line in lines.values()} == {"ok  ", "skip"}
        assert "ANTHROPIC_API_KEY" in lines["key"] and store in lines["store"]
        Store().close()


def test_no_key_a_wrong_key_and_a_misspelt_model_are_told_apart(doctor, answers, monkeypatch):
    answers(listing("claude-opus-5-5", "claude-haiku-5-5"))
    code, lines = doctor("--model", "anthropic/claude-opsu-5-5")
    assert (code, lines["key"][:2]) == (1, "ok")
    assert "Did you mean anthropic/claude-opus-5-5" in lines["model"]
    answers({"error": {"message": f"{KEY} is invalid"}}, 401)
    assert "FAIL anthropic did not accept the key" in doctor()[1]["key"]
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "keel auth set anthropic" in doctor()[1]["key"]


def test_a_server_without_a_list_is_tried_only_on_request(doctor, model):
    code, lines = doctor()
    assert (code, model.requests) == (0, []) and "--ask" in lines["model"]
    model.script("ok", Fail(401, "invalid key"))
    assert doctor("--ask")[1]["model"].endswith(" answers.")
    assert doctor("--ask")[0] == 1


def test_a_local_server_that_is_down_or_has_a_small_window_fails(doctor, answers, configure, model):
    def point_at(url, **more):
        configure(provider={"ollama": {"options": {"baseURL": f"{url}/v1"}, **more}})
        return doctor("--model", "ollama/small")

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code, lines = point_at(f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert code == 1 and "`ollama serve`" in lines["model"]
    answers(listing("small:latest") | {"models": [{"name": "small", "context_length": 4096}]})
    code, lines = point_at(model.url)
    assert code == 1 and "4,096" in lines["window"] and "OLLAMA_CONTEXT_LENGTH" in lines["window"]
    claimed = {"small": {"limit": {"context": 32_000}}}
    assert "FAIL The server has 4,096" in point_at(model.url, models=claimed)[1]["window"]


def test_settings_that_are_broken_or_wait_for_trust_are_named(doctor, model, project):
    write_files(project, {"keel.json": '{"shell": "./own-shell"}'})
    code, lines = doctor()
    assert code == 0 and lines["trust"].startswith("warn Some of keel.json")
    (config_folder() / "keel.json").write_text('{\n"model": }')
    code, lines = doctor()
    assert code == 1 and "keel.json:2: " in lines["settings"] and lines["model"][:4] == "skip"


def test_faults_of_the_machine_are_named_and_left_as_they_are(doctor, program, project):
    write_files(config_folder(), {"keel.json": json.dumps({"shell": "nosh"})})
    write_files(data_folder(), {"keel.db": "not a database " * 100})
    write_files(project, {".venv/pyvenv.cfg": ""})
    assert "will not find git" in doctor()[1]["PATH"]
    program("git")
    _, lines = doctor()
    assert lines["shell"].startswith("FAIL nosh is not found")
    assert "this project's .venv" in lines["PATH"]
    assert "damaged" in lines["store"] and os.listdir(data_folder()) == ["keel.db"]  # noqa: PTH208


def test_each_editor_is_told_what_it_lacks(doctor, program, home):
    for name in ("code", "hx"):
        program(name)
    program("nvim", "NVIM v0.9.5")
    _, lines = doctor()
    assert "Install 0.11 or later" in lines["Neovim"]
    assert "code --install-extension" in lines["VS Code"]
    assert "Add `[language-server.keel]`" in lines["Helix"]

    program("nvim", "NVIM v0.12.0")
    server = '[language-server.keel]\ncommand = "keel"\n'
    language = '[[language]]\nname = "c"\nlanguage-servers = ["clangd", { name = "keel" }]'
    write_files(home, {".vscode/extensions/keel.keel-1.0.0/package.json": "{}"})
    write_files(home, {".config/helix/languages.toml": server + language})
    assert doctor()[1]["Helix"].startswith("FAIL It starts `keel`, which is not found")
    program("keel")
    _, lines = doctor()
    assert [lines[name][:2] for name in ("Neovim", "VS Code", "Helix")] == ["ok"] * 3
    write_files(home, {".config/helix/languages.toml": "[broken"})
    assert "cannot be read" in doctor()[1]["Helix"]


def test_the_sandbox_is_probed_unless_it_is_off(doctor, configure):
    assert doctor()[1]["sandbox"].startswith("skip The `sandbox` setting")
    configure(sandbox=True)
    assert doctor()[1]["sandbox"].startswith(("ok", "warn There is none"))

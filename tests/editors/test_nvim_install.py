"""Set KEEL_TEST_INSTALL to also install the server, which downloads its dependencies."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.nvim import PLUGIN, Neovim

MANUAL = PLUGIN.parents[1] / "docs" / "neovim.md"
HELP = PLUGIN / "doc" / "keel.txt"


def keep_on_path(nvim, folder, *programs):
    """Leaves only these programs on the PATH, so that `keel` is not found."""
    folder.mkdir()
    for name in programs:
        if not (found := sys.executable if name == "python3" else shutil.which(name)):
            pytest.skip(f"Cannot find {name} on PATH.")
        (folder / name).symlink_to(Path(found).resolve())
    nvim.lua("vim.env.PATH, vim.env.UV_PYTHON_DOWNLOADS = ..., 'never'", str(folder))


def test_the_manuals_lines_install_the_plugin_with_its_help(nvim, project, tmp_path):
    if not nvim.lua("return vim.pack ~= nil"):
        pytest.skip("vim.pack needs Neovim 0.12.")
    origin = tmp_path / "origin"
    shutil.copytree(PLUGIN, origin / "editors" / "nvim")
    git = ["git", "-C", origin, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "The plugin"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    lines = re.search(r"```lua\n(vim\.pack\.add.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    says_yes = "vim.fn.confirm = function() return 1 end\n"
    init = tmp_path / "init.lua"
    init.write_text(says_yes + lines.replace("REPOSITORY_URL", origin.as_uri()))

    with Neovim(project, init) as fresh:
        fresh.open("notes.unknown-type")
        fresh.command("help keel")
        assert fresh.name.endswith("/opt/keel/editors/nvim/doc/keel.txt")
        fresh.command("checkhealth keel")
        fresh.wait_for_text("The server is running")
        assert fresh.lua("return vim.v.errmsg") == ""


def test_the_help_is_complete_and_no_key_is_taken(nvim, tmp_path):
    shutil.copy(HELP, tmp_path)
    nvim.command(f"helptags {tmp_path}")
    tags = (tmp_path / "tags").read_text()
    assert (HELP.parent / "tags").read_text() == tags, "Run :helptags editors/nvim/doc"
    for name in nvim.lua("return vim.fn.getcompletion('Keel ', 'cmdline')"):
        assert f":Keel-{name}\t" in tags
        assert f"Keel {name}" in MANUAL.read_text()
    maps = nvim.lua("return vim.tbl_map(function(m) return { m.lhs, m.rhs } end, vim.fn.maplist())")
    keys = [mapping[0] for mapping in maps if "Keel" in mapping[-1]]
    assert keys and all(key.startswith("<Plug>(keel-") for key in keys)
    assert [key for key in keys if key not in HELP.read_text()] == []


def test_a_first_run_points_to_the_installer_which_reports_a_failure(nvim, tmp_path):
    keep_on_path(nvim, tmp_path / "bin")
    nvim.command("edit a.py")
    assert nvim.lua("return notices") == []
    nvim.command("Keel")
    nvim.wait_for_notice("not installed. Run :Keel install")
    nvim.command("Keel install")
    nvim.wait_for_notice("Install uv, or Python")

    keep_on_path(nvim, tmp_path / "more", "python3")
    data = Path(nvim.lua("return vim.fn.stdpath('data')"))
    (data / "keel").mkdir(parents=True)
    (data / "keel" / "venv").touch()
    nvim.command("Keel install")
    nvim.wait_for_notice("Keel was not installed")
    assert "$ python3 -m venv" in nvim.lua("return notices")[-1]


@pytest.mark.skipif(not os.environ.get("KEEL_TEST_INSTALL"), reason="KEEL_TEST_INSTALL is not set")
@pytest.mark.timeout(600)
@pytest.mark.parametrize("programs", [["uv", "python3"], ["python3"]], ids=["uv", "pip"])
def test_the_installed_server_is_started(nvim, model, tmp_path, programs):
    keep_on_path(nvim, tmp_path / "bin", *programs)
    nvim.command("Keel install")
    nvim.lua("vim.wait(500000, function() return #notices > 1 end)")
    nvim.wait_for_notice("Keel has started")
    assert nvim.lua("return keel().config.cmd[1]").endswith("/nvim/keel/venv/bin/keel")
    model.script("Installed.")
    nvim.command("Keel prompt Hello.")
    nvim.wait_for_text("Installed.")

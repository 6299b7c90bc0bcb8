"""Neovim reads every legacy file as Latin-1, and saves what Latin-1 lacks as a question mark."""

import pytest

from tests.support.calls import edit


def prompt(nvim, model, call):
    model.script(call, "Finished.")
    nvim.command("Keel prompt Go.")
    nvim.finished("Finished.")
    return model.requests[-1].results[-1]


def review(nvim, command, outcome="Restored"):
    nvim.lua("notices = {}")
    nvim.command(f"Keel {command}")
    nvim.wait_for_notice("Keel: ")
    [notice] = nvim.lua("return notices")
    assert outcome in notice and "Conflict" not in notice


@pytest.mark.parametrize(
    ("encoding", "old", "new"), [("cp1252", "café", "5 €"), ("cp1251", "Ошибка чтения", "Файл")]
)
def test_an_unsaved_buffer_takes_nothing_that_it_would_garble(
    nvim, model, project, encoding, old, new
):
    (project / "a").write_bytes(f"{old}\nx\n".encode(encoding))
    nvim.open("a")
    nvim.keys("Gomine<Esc>")
    assert "latin1" in prompt(nvim, model, edit("x", new))
    nvim.command("silent write")
    assert (project / "a").read_bytes() == f"{old}\nx\nmine\n".encode(encoding)


def test_a_visible_buffer_follows_an_edit_on_disk_which_is_undone_after_typing(
    nvim, model, project
):
    (project / "a").write_bytes("café – un\nx\nété\n".encode("cp1252"))  # noqa: RUF001
    nvim.open("a")
    prompt(nvim, model, edit("café", "thé"))
    assert nvim.text.startswith("thé")
    nvim.keys("Gomine<Esc>")
    review(nvim, "undo")
    nvim.command("silent write")
    assert (project / "a").read_bytes() == b"caf\xe9 \x96 un\nx\n\xe9t\xe9\nmine\n"


@pytest.mark.parametrize("saves_before", ["undo", "redo"])
def test_an_edit_in_a_buffer_is_undone_and_redone_across_a_save(nvim, model, project, saves_before):
    file = project / "a"
    file.write_bytes(b"caf\xe9\nx\ny\n")
    nvim.open("a")
    nvim.keys("Gomine<Esc>")
    prompt(nvim, model, edit("x", "crème"))
    for command, line in (("undo", b"x"), ("redo", b"cr\xe8me")):
        if command == saves_before:
            nvim.command("silent write")
        review(nvim, command)
        if saves_before in ("undo", command):
            assert file.read_bytes() == b"caf\xe9\n" + line + b"\ny\nmine\n"

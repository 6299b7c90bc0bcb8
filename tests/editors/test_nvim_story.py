from tests.support.model import Call
from tests.support.nvim import Neovim
from tests.support.nvim_chat import NeovimChat

BEFORE = "first = 1\n" + "\n" * 8 + "last = 2\n"


def edit(old, new):
    return Call("edit", filePath="pkg/a.py", oldString=old, newString=new)


def test_the_whole_story_through_the_chat(nvim, model, project):
    (project / "pkg/words").mkdir(parents=True)
    (project / "pkg/AGENTS.md").write_text("Name things in French.")
    (project / "pkg/words/AGENTS.md").write_text("Keep the list sorted.")
    (project / "pkg/words/fr.txt").write_text("un\n")
    file = project / "pkg/a.py"
    file.write_text(BEFORE)
    model.script(
        "Hello.",
        [Call("read", filePath="pkg/a.py"), Call("read", filePath="pkg/words/fr.txt")],
        [edit("first", "premier"), edit("last", "dernier")],
        Call("bash", command="cp pkg/a.py ran; seq 5000"),
        "Translated.",
    )
    chat = NeovimChat(nvim)
    nvim.open("pkg/a.py")
    chat.send("Remember the number 42.")
    chat.finished("Hello.")

    # Prompt, and approve a command, which runs on the edited file.
    chat.send("Translate it.")
    nvim.wait_for_text("?\ncp pkg/a.py ran; seq 5000\n")
    assert not (project / "ran").exists()
    chat.type("ga1")
    assert "✓ edit pkg/a.py +1 -1" in chat.finished("Translated.")
    assert nvim.lua("return vim.bo.filetype") == "keelinput"
    translated = BEFORE.replace("first", "premier").replace("last", "dernier")
    assert (project / "ran").read_text() == file.read_text() == translated

    # Review, and revert one hunk.
    chat.press("edit pkg/a.py")
    nvim.wait_for_text("-first = 1\n+premier = 1")
    chat.type("o")
    nvim.until("vim.fn.expand('%') == 'pkg/a.py'")
    chat.type("gg")
    nvim.command("Keel next")
    nvim.until("vim.fn.line('.') == 10")
    nvim.command("Keel revert")
    nvim.wait_for_text("premier = 1" + "\n" * 9 + "last = 2")

    # Hover the rules, and see what the model was told of another folder's.
    chat.type("ggK")
    assert "injected at step" in nvim.wait_for_text("Name things in French.")
    nvim.command("fclose!")
    chat.press("Rules injected  pkg/words")
    nvim.wait_for_text("Keep the list sorted.")

    # Open the output that was cut.
    assert "\n2500\n" not in model.requests[-1].results[0]
    chat.press("seq 5000", "o")
    assert nvim.wait_for_text("\n2500\n") == "\n".join(map(str, range(1, 5001)))
    nvim.command("close")

    # Undo, which gives the prompt back.
    nvim.command("Keel undo")
    chat.wait_for_draft("Translate it.")
    nvim.until("not showing('Translated.')")
    assert file.read_text() == BEFORE

    # Resume after a restart of the server, and then of Neovim.
    model.script("Still here.", "And again.")
    nvim.command("Keel restart")
    chat.send("<C-u>Are you there?")
    assert "Hello." in chat.finished("Still here.")
    chat.write("And now?<Esc>")
    chat.wait_for_draft("And now?")
    nvim.lua("keel():stop()")  # It releases the session, as when Neovim exits.
    nvim.wait_for_notice("Keel has stopped")
    with Neovim(project) as second:
        chat = NeovimChat(second)
        second.command("Keel resume")
        assert "Remember the number 42." in chat.finished("Still here.")
        chat.send("")
        chat.finished("And again.")
        assert second.lua("return vim.v.errmsg") == ""
    assert "And now?" in model.requests[-1].latest
    before, after = (request.prompt for request in model.requests[-2:])
    assert after[: len(before)] == before

import gzip
import os

from tests.support.model import Call, Hang

FORMATS_ON_SAVE = """
vim.api.nvim_create_autocmd({ 'BufWritePre', 'BufWritePost' }, {
  callback = function(event) vim.api.nvim_buf_set_lines(event.buf, 0, 0, true, { 'formatted' }) end,
})
"""
CRASHES = "vim.uv.kill(vim.api.nvim_get_proc_children(vim.uv.os_getpid())[1], 'sigkill')"
REPORTS_A_PROBLEM = """
local problem = { lnum = 1, col = 0, message = 'Undefined name', source = 'linter' }
vim.diagnostic.set(vim.api.nvim_create_namespace('linter'), 0, { problem })
"""


def read(path):
    return Call("read", filePath=path)


def edit(path, old, new):
    return Call("edit", filePath=path, oldString=old, newString=new)


def test_a_code_action_becomes_an_edit_and_the_session_survives_a_restart(nvim, model, project):
    (project / "pkg/words").mkdir(parents=True)
    (project / "pkg/words/AGENTS.md").write_text("Keep the list sorted.")
    (project / "pkg/words/fr.txt").write_text("un\n")
    (project / "pkg/AGENTS.md").write_text("Name things in French.")
    file = project / "pkg/a.py"
    file.write_text("🙂 = 'one'\nprint(🙂)\n")
    model.script(
        [read("pkg/a.py"), read("pkg/words/fr.txt")],
        [
            edit("pkg/a.py", "'one'", "'un'"),
            Call("bash", command="cp pkg/a.py ran\ncat ran\nseq 5000"),
        ],
        "Translated.",
        "Still here.",
        "And again.",
    )
    nvim.open("pkg/a.py")
    nvim.lua(FORMATS_ON_SAVE)
    nvim.will_choose("Keel: Edit…", typed="Translate it.")
    nvim.keys("A  # unsaved<Esc>Vgra<Esc>")

    assert "?\ncp pkg/a.py ran\ncat ran\nseq 5000" in nvim.wait_for_text("seq 5000")
    assert "Translate it." in model.requests[0].latest
    assert "# unsaved" in model.requests[1].results[0]
    assert "Instructions from: pkg/AGENTS.md" in model.requests[0].text
    assert "Instructions from: pkg/words/AGENTS.md" in model.requests[1].latest
    assert (nvim.name, nvim.text) == (str(file), "🙂 = 'un'  # unsaved\nprint(🙂)")
    nvim.command("Keel answer 1")
    nvim.wait_for_text("Save these files?")
    assert file.read_text() == "🙂 = 'one'\nprint(🙂)\n"
    nvim.command("Keel answer")
    nvim.keys("1")
    nvim.wait_for_notice("Translated.")
    saved = "🙂 = 'un'  # unsaved\nprint(🙂)\n"
    assert file.read_text() == saved
    assert "\n2500\n" not in model.requests[-1].results[0]

    nvim.keys("ggK")
    assert ": in the baseline" in nvim.wait_for_text("Name things in French.")
    nvim.command("fclose!")

    nvim.command("Keel transcript")
    nvim.wait_for_text("Translated.")
    transcript = nvim.name
    nvim.keys("/Rules injected<CR>K")
    nvim.wait_for_text("Keep the list sorted.")
    nvim.command("fclose!")
    nvim.keys("/whole output<CR><CR>")
    whole = saved + "\n".join(map(str, range(1, 5001)))
    assert nvim.wait_for_text("\n2500\n") == whole and nvim.name.startswith("keel:///")

    nvim.keys("<C-o>")
    assert nvim.name == transcript
    nvim.command("Keel prompt Are you there?")
    nvim.wait_for_text("Still here.")
    nvim.command("wincmd h")
    old = nvim.lua("return keel().id")
    nvim.command("Keel restart")
    nvim.command("Keel prompt And now?")
    assert "Translated." in nvim.wait_for_text("And again.")
    assert nvim.lua("return keel().id") != old
    before, after = (request.prompt for request in model.requests[-2:])
    assert after[: len(before)] == before


def test_files_without_unsaved_work_are_saved_byte_for_byte(nvim, model, project):
    files = {
        "open": (b"a\nb\n", "b", "b\nc", b"a\nb\nc\n"),
        "crlf": (b"a\r\nb\r\n", "b", "b\nc", b"a\r\nb\r\nc\r\n"),
        "shortened": (b"a\nb\n", "b\n", "", b"a\n"),
        "no-end": (b"a\nb", "a", "\u00e9", b"\xc3\xa9\nb"),
        "gains-end": (b"a", "a", "b\n", b"b\n"),
        "odd [%#] name": (b"a\n", "a", "b", b"b\n"),
    }
    for name, (before, *_) in files.items():
        (project / name).write_bytes(before)
    (project / "empty").touch()
    written = {"empty": "x\n", "new/deep/file": "x\n\n"}
    model.script(
        [read(name) for name in (*files, "empty")],
        [
            *(edit(name, old, new) for name, (_, old, new, _) in files.items()),
            *(Call("write", filePath=name, content=text) for name, text in written.items()),
        ],
        "All done.",
    )
    nvim.open("no-end")
    nvim.open("open")
    nvim.lua(FORMATS_ON_SAVE)
    nvim.command("Keel prompt Go.")
    assert "✗" not in nvim.wait_for_text("All done.")
    assert {name: (project / name).read_bytes() for name in files} == {
        name: after for name, (*_, after) in files.items()
    }
    assert {name: (project / name).read_text() for name in written} == written
    assert nvim.lua("return #vim.fn.getbufinfo({ bufmodified = 1, buflisted = 1 })") == 0
    assert nvim.name == str(project / "open")


def test_typing_that_the_server_has_not_seen_is_never_overwritten(nvim, model, project):
    (project / "a.py").write_text("old\n")
    model.script(read("a.py"), edit("a.py", "old", "new"), "Refused.")
    nvim.open("a.py")
    nvim.lua("""
    local apply = keel().handlers['workspace/applyEdit']
    keel().handlers['workspace/applyEdit'] = function(...)
      vim.api.nvim_buf_set_lines(vim.fn.bufnr('a.py'), 0, 0, true, { 'typed' })
      return apply(...)
    end
    """)
    nvim.command("Keel prompt Go.")
    nvim.wait_for_text("Refused.")
    assert "did not apply" in model.requests[-1].results[0]
    assert (nvim.text, (project / "a.py").read_text()) == ("typed\nold", "old\n")


def test_a_command_does_not_run_when_the_save_fails(nvim, model, project):
    (project / "a.py").write_text("old\n")
    model.script(read("a.py"), edit("a.py", "old", "new"), Call("bash", command="touch ran"), "Oh.")
    nvim.open("a.py")
    nvim.command("set readonly")
    nvim.command("Keel prompt Go.")
    for question in ("?\ntouch ran", "Save these files?"):
        nvim.wait_for_text(question)
        nvim.command("Keel answer 1")
    nvim.wait_for_text("Oh.")
    nvim.wait_for_notice("was not saved: E45")
    assert "E45" in model.requests[-1].results[0]
    assert (nvim.text, (project / "a.py").read_text()) == ("new", "old\n")
    assert not (project / "ran").exists()


def test_another_servers_diagnostic_reaches_a_fix_and_a_prompt(nvim, model, project):
    (project / "a.py").write_text("x = 1\nprint(y)\n")
    model.script("Fixed.", "Planned.", "It is a print.")
    nvim.open("a.py")
    nvim.lua(REPORTS_A_PROBLEM)
    nvim.will_choose("Keel: Fix this problem")
    nvim.keys("jgra")
    nvim.wait_for_notice("Fixed.")
    nvim.command("2Keel plan What about this?")
    nvim.finished("Planned.")
    assert nvim.lua("return status().agent") == "plan"
    for request in model.requests:
        assert "2: Undefined name (linter)" in request.latest and "lines 2-2" in request.latest
    nvim.will_choose("Keel: Ask…", typed="What is it?")
    nvim.keys("gra")
    assert "What is it?" in nvim.wait_for_text("It is a print.")
    assert nvim.name == str(project / "a.py")


def test_a_question_is_withdrawn_by_cancel_and_refused_by_closing_it(nvim, model, project):
    model.script(Call("bash", command="touch first"), Call("bash", command="touch second"), "No.")
    nvim.command("Keel prompt Go.")
    nvim.wait_for_text("?\ntouch first")
    nvim.command("Keel cancel")
    nvim.until("not showing('?\\ntouch first')")
    nvim.command("Keel prompt Again.")
    nvim.wait_for_text("?\ntouch second")
    nvim.command("Keel chat")  # With the chat hidden, the question has a window of its own.
    nvim.command("Keel answer")
    nvim.command("close")
    nvim.command("Keel transcript")
    assert "`bash touch second` refused" in nvim.wait_for_text("\nNo.")
    assert list(project.iterdir()) == []


def test_a_crashed_server_comes_back_with_its_session(nvim, model):
    model.script(Hang("Half a thought"), "Back.")
    nvim.command("Keel prompt Remember this.")
    nvim.wait_for_text("Half a thought")
    nvim.lua(CRASHES)
    nvim.wait_for_notice("is starting again")
    assert "Refuse" not in nvim.wait_for_text("[0] Leave it")
    nvim.command("Keel answer 1")
    nvim.wait_for_text("Back.")
    assert "Remember this." in model.requests[-1].text
    nvim.lua(CRASHES)
    nvim.wait_for_notice("Any :Keel command restarts it")
    assert nvim.lua("return require('keel').statusline()") == ""


def test_a_damaged_install_says_so(nvim, tmp_path):
    (tmp_path / "peewee.py").write_text("import gone")
    nvim.lua("vim.env.PYTHONPATH = ...", str(tmp_path))
    nvim.command("Keel chat")
    nvim.wait_for_notice("install is damaged (No module named 'gone')")
    nvim.wait_for_notice("Keel has stopped")


def test_a_folder_joins_the_workspace_by_a_command_not_by_opening_it(nvim, project, tmp_path):
    other = tmp_path.resolve() / "other"
    (other / ".git").mkdir(parents=True)
    (other / "AGENTS.md").write_text("Rules of the other one.")
    folders = "return vim.tbl_map(function(item) return item.name end, keel().workspace_folders)"
    nvim.open(other / "b.py")
    assert nvim.lua(folders) == [str(project)]
    nvim.command("Keel new")
    nvim.wait_for_notice("new session")
    assert nvim.lua(folders) == [str(project), str(other)]
    nvim.command("Keel context")
    assert f"Folder: `{other}`" in nvim.wait_for_text("Rules of the other one.")
    assert nvim.lua("return #vim.lsp.get_clients()") == 1


def test_a_rule_file_has_a_lens_and_diagnostics_and_can_be_trusted(nvim, model, project):
    (project.parent / "team.md").write_text("The team's rule.")
    (project / "AGENTS.md").write_text("Be brief.\n@../team.md\n")
    lens = "vim.inspect(lenses()):find('%s')"
    nvim.open("AGENTS.md")
    found = nvim.until("vim.diagnostic.get(0)[1]")
    assert found["lnum"] == 1 and "Waits for your trust" in found["message"]
    nvim.until(lens % "tokens, will be in the baseline")
    nvim.command("Keel trust")
    nvim.wait_for_text("team.md, from outside the project")
    nvim.command("Keel answer 1")
    nvim.until("#vim.diagnostic.get(0) == 0")

    model.script(hang := Hang(["Working."]), "Then this.")
    nvim.command("Keel prompt Begin.")
    nvim.wait_for_text("Working.")
    nvim.command("Keel queue Afterwards.")
    nvim.command("Keel context soon")
    nvim.wait_for_notice("Give a step number")
    hang.release()
    assert "steering" not in nvim.wait_for_text("Then this.")
    nvim.until(lens % "tokens, in the baseline")
    nvim.lua("vim.lsp.codelens.run()")
    nvim.wait_for_text("step 3, the next one")
    nvim.command("Keel context 1")
    first = nvim.wait_for_text("step 1, as it was sent")
    assert "The team's rule." in first and "Afterwards." not in first
    nvim.command("Keel request 2")
    assert "Afterwards." in nvim.wait_for_text('"stream": true')
    assert nvim.lua("return vim.bo.filetype") == "json"


def test_the_command_completes_and_names_what_is_wrong(nvim):
    complete = "return vim.fn.getcompletion(..., 'cmdline')"
    assert nvim.lua(complete, "1,1Keel co") == ["compact", "connect", "context"]
    assert nvim.lua(complete, "Keel revert f") == ["file"]
    assert nvim.lua(complete, "Keel prompt c") == []
    nvim.command("Keel dance")
    nvim.wait_for_notice(":Keel has no `dance`")
    nvim.lua("require('keel').setup({ cmd = { 'no-such-program' } })")
    nvim.command("edit a.py")
    nvim.command("Keel context")
    nvim.wait_for_notice("Cannot run `no-such-program`")


def test_a_save_converts_nothing_and_asks_nothing(nvim, model, project):
    (project / ".editorconfig").write_text("[closed]\nend_of_line = crlf\ncharset = latin1\n")
    files = {"closed": "é\ntwo\n".encode(), "mixed": b"one\r\ntwo\nx\r\n", "touched": b"two\n"}
    for name, data in files.items():
        (project / name).write_bytes(data)
    for name in ("mixed", "touched"):
        nvim.open(name)
    os.utime(project / "touched", (0, 0))
    model.script([edit(name, "two", "2") for name in files], "All done.")
    nvim.command("Keel prompt Go.")
    assert "✗" not in nvim.wait_for_text("All done.")
    for name, data in files.items():
        assert (project / name).read_bytes() == data.replace(b"two", b"2")


def test_a_compressed_file_is_saved_compressed(nvim, project):
    (project / "packed.gz").write_bytes(gzip.compress(b"two\n"))
    nvim.open("packed.gz")
    nvim.keys("cw2<Esc>")
    nvim.lua("keel().handlers['keel/save'](nil, { uri = vim.uri_from_bufnr(0) })")
    nvim.lua("vim.v.errmsg = ''")  # Neovim's gzip plugin leaves a silenced one behind.
    assert gzip.decompress((project / "packed.gz").read_bytes()) == b"2\n"


def test_a_renamed_buffer_stays_attached(nvim, model, project):
    (project / "a.py").write_text("text\n")
    nvim.open("a.py")
    nvim.command("file b.py")
    model.script(read("b.py"), "Read.")
    nvim.command("Keel prompt Go.")
    nvim.wait_for_text("Read.")
    assert model.requests[1].results == ["1: text"]


def test_a_prompt_from_a_dotfile_does_not_open_up_the_home_folder(nvim, model, home):
    nvim.command(f"cd {home}")
    nvim.open(".zshrc")
    model.script(read(str(home / "diary")))
    nvim.command("Keel prompt Go.")
    assert str(home / "diary") in nvim.wait_for_text("outside the workspace")


def test_a_save_never_overwrites_a_change_from_before_the_server_started(nvim, project):
    (project / "a").write_text("old\n")
    nvim.open("a")
    nvim.keys("Amine<Esc>")
    (project / "a").write_text("pulled\n")
    nvim.lua("keel().handlers['keel/save'](nil, { uri = vim.uri_from_bufnr(0) })")
    assert (project / "a").read_text() == "pulled\n"

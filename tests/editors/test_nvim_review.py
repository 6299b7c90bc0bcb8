from tests.support.command import keel
from tests.support.harness import write_files
from tests.support.model import Call

TEXT = "one\n1\n2\n3\ntwo\n4\n5\n6\nthree\n"
KEEP_LINES = """
vim.iter(lenses())
  :filter(function(lens) return lens.command.title:find('Keep hunk') end)
  :map(function(lens) return lens.range.start.line end):totable()
"""
ASKING = "require('keel.questions').oldest() ~= nil"


def edit(path, old, new):
    return Call("edit", filePath=path, oldString=old, newString=new)


def has_lenses_at(nvim, *lines):
    nvim.until(f"vim.deep_equal(vim.fn.sort({KEEP_LINES}), {{ {', '.join(map(str, lines))} }})")


def on_disk(project):
    return {path.name: path.read_text() for path in project.iterdir()}


def has_text(nvim, text):
    nvim.until(f"text_of(0) .. '\\n' == [==[{text}]==]")


def test_hunks_are_compared_kept_reverted_and_rewound(nvim, model, project):
    a = project / "a.py"
    a.write_text(TEXT)
    model.script([edit("a.py", word, word.upper()) for word in ("one", "two", "three")], "Shouted.")
    nvim.open("a.py")
    nvim.command("Keel prompt Shout.")
    nvim.finished("Shouted.")
    has_lenses_at(nvim, 0, 4, 8)
    nvim.keys("2Gomine<Esc>")
    has_lenses_at(nvim, 0, 5, 9)
    mine = TEXT.replace("1\n", "1\nmine\n")
    nvim.command("Keel diff")
    assert nvim.wait_for_text("one\n1\nmine") + "\n" == mine
    assert (nvim.name, nvim.lua("return vim.wo.diff")) == (str(a), True)
    nvim.command("wincmd h | close")

    nvim.keys("gg")
    nvim.command("Keel keep")
    has_lenses_at(nvim, 5, 9)
    nvim.keys("6G")
    nvim.command("Keel revert Too loud.")
    has_lenses_at(nvim, 9)
    nvim.will_choose("Keel: Revert hunk")
    nvim.keys("Ggra")
    has_text(nvim, mine.replace("one", "ONE"))
    has_lenses_at(nvim)

    model.script(edit("a.py", "4\n", "four\n"), "Spelled.")
    nvim.command("Keel prompt Spell.")
    nvim.finished("Spelled.")
    assert "Too loud." in model.requests[-1].text
    nvim.command("Keel undo")
    has_text(nvim, mine.replace("one", "ONE"))
    nvim.until("not showing('Spelled.')")
    nvim.command("Keel redo")
    nvim.wait_for_text("Spelled.")
    nvim.command("Keel changes")
    nvim.wait_for_text("`a.py` changed, +2 -2, 1 to review")
    nvim.keys("3G<CR>")
    nvim.until("vim.fn.expand('%:t') == 'a.py'")
    nvim.will_pick("Shout.")
    nvim.command("Keel rewind files")
    has_text(nvim, mine)


def test_files_are_emptied_deleted_and_brought_back(nvim, model, project):
    for name in ("emptied", "gone", "dirty"):
        (project / name).write_text("old\n")
        nvim.open(name)
    nvim.keys("omine<Esc>")
    nvim.command("Keel new")
    nvim.wait_for_notice("new session")  # So the server has seen the file while it was there.
    (project / "gone").unlink()
    written = {"gone": "new\n", "made": "new\n"}
    calls = [Call("write", filePath=name, content=text) for name, text in written.items()]
    model.script([edit("emptied", "old\n", ""), *calls], "All done.")
    nvim.command("Keel prompt Go.")
    assert "✗" not in nvim.finished("All done.")
    changed = {"emptied": "", "dirty": "old\n"} | written
    assert on_disk(project) == changed
    nvim.command("Keel undo")
    nvim.until("not showing('All done.')")
    assert on_disk(project) == {"emptied": "old\n", "dirty": "old\n"}
    nvim.command("Keel redo")
    nvim.wait_for_text("All done.")
    assert on_disk(project) == changed

    (project / "dirty").unlink()
    model.script(Call("read", filePath="dirty"), edit("dirty", "old", "new"), "Tried.")
    nvim.command("Keel prompt Again.")
    nvim.finished("Tried.")
    assert nvim.text.endswith("\nmine") and not (project / "dirty").exists()


def test_every_edit_asks_and_typing_during_the_question_survives(nvim, model, project):
    nvim.lua("require('keel').setup({ settings = { permission = { edit = 'ask' } } })")
    names = ("hidden", "visible", "closed")
    for name in names:
        (project / name).write_text(f"{name}\n")
    nvim.open("hidden")
    nvim.open("visible")
    model.script(*(edit(name, name, "x") for name in names))
    model.script(Call("write", filePath="new", content="new\n"), "Refused.")
    nvim.command("Keel prompt Go.")
    for number, line in enumerate(("-hidden", "-visible", "-closed", "+new")):
        nvim.wait_for_text(f"\n{line}")
        nvim.command(f"Keel refuse Reason {number}.")
    nvim.finished("Refused.")
    for number, request in enumerate(model.requests[1:]):
        assert f"Reason {number}." in request.results[0]
    assert on_disk(project) == {n: f"{n}\n" for n in names}
    assert nvim.lua("return #vim.fn.getbufinfo({ bufmodified = 1, buflisted = 1 })") == 0

    nvim.keys("Ié🙂\f\u2028<Esc>")
    model.script(Call("grep", pattern="🙂"), edit("visible", "visible", "first"), "Tried.")
    model.script(edit("visible", "typed", "second"), "Changed.")
    nvim.command("Keel prompt Again.")
    nvim.until(ASKING)
    assert "visible" in model.requests[-1].results[0]
    nvim.keys("A typed<Esc>")
    nvim.command("Keel answer 1")
    nvim.finished("Tried.")
    assert nvim.text.endswith(" typed")
    nvim.command("Keel prompt Once more.")
    nvim.until(ASKING)
    nvim.command("Keel answer 1")
    nvim.finished("Changed.")
    assert nvim.text.startswith("é🙂\f\u2028") and nvim.text.endswith(" second")


def test_approvals_are_given_and_removed_and_commands_are_auto_approved(nvim, model, project):
    model.script(
        Call("bash", command="touch a"), "Touched.", Call("bash", command="touch b"), "Too."
    )
    nvim.command("Keel prompt Go.")
    assert "touch *" in nvim.wait_for_text("\n[3] ")
    nvim.command("Keel answer 3")
    nvim.finished("Touched.")
    assert keel("approvals", cwd=project).stdout.split()[1:] == ["project", "bash", "touch", "*"]
    nvim.will_pick("touch *")
    nvim.command("Keel approvals")
    nvim.wait_for_notice("has removed the approval")
    assert keel("approvals", cwd=project).stdout == ""
    nvim.command("Keel unasked on")
    nvim.until("status().unasked")
    nvim.command("Keel prompt Again.")
    nvim.wait_for_text("Too.")
    assert (project / "b").exists()


def test_a_missing_key_and_a_misplaced_setting_name_their_fix(nvim, project):
    (project / "a.py").write_text("x = 1\n")
    nvim.lua(
        "vim.env.ANTHROPIC_API_KEY, vim.env.OPENAI_API_KEY, vim.env.KEEL_MODEL = nil, nil, nil"
    )
    nvim.lua("vim.env.ANTHROPIC_BASE_URL, vim.env.OPENAI_BASE_URL = nil, nil")
    nvim.lua("require('keel').setup({ settings = { keel = { hover = 'off' } } })")
    nvim.open("a.py")
    nvim.wait_for_notice("`keel`")
    nvim.will_choose("Keel: Explain")
    nvim.keys("Vgra<Esc>")
    nvim.wait_for_notice("ANTHROPIC_API_KEY")


def test_every_kind_of_change_is_listed_at_the_start_and_reverted_alone(nvim, model, project):
    before = {"gone": "gone\n", "old": "moved\n", "run": "run\n", "target": "a\n"}
    write_files(project, before)
    command = (
        "rm gone; mv old new; chmod 755 run; echo b > target; ln -s target link; mkdir folder; "
        "printf 'x\\0' > binary"
    )
    model.script(Call("bash", command=command), "Done.")
    keel("run", "--yes", "Go.", cwd=project)
    nvim.open("target")
    has_lenses_at(nvim, 0)
    nvim.command("Keel review")
    listed = nvim.wait_for_text("(created, link to target)")
    assert "(changed, moved from old)" in listed and "(created, folder)" in listed
    nvim.command("cc 3")  # The deleted file gets an empty buffer.
    nvim.command("copen")
    for remaining in reversed(range(7)):
        nvim.keys("gg")
        nvim.command("Keel revert")
        nvim.until(f"#vim.fn.getqflist() == {remaining}")
    assert on_disk(project) == before


def test_a_blocked_undo_asks_and_only_then_refills_the_input(nvim, model, project):
    write_files(project, {"a": "a\n"})
    nvim.command("Keel unasked on")
    nvim.until("status() and status().unasked")
    model.script(Call("bash", command="echo new > a; touch b"), "Done.")
    nvim.command("Keel prompt Change them.")
    assert "\n  changed a, b" in nvim.finished("Done.")
    write_files(project, {"a": "mine\n"})
    nvim.command("Keel undo")
    assert "a:1 has been edited since" in nvim.wait_for_text("[2] Overwrite them")
    is_in_input = (
        "vim.iter(vim.api.nvim_list_bufs())"
        ":any(function(buf) return text_of(buf) == 'Change them.' end)"
    )
    assert not nvim.lua(f"return {is_in_input}")
    nvim.command("Keel answer 1")
    nvim.until(is_in_input)
    assert on_disk(project) == {"a": "mine\n"}


def test_what_the_user_writes_during_a_command_survives_undo(nvim, model, project):
    write_files(project, {"a": "a\n", "b": "b\n"})
    nvim.open("a")
    nvim.command("Keel unasked on")
    nvim.until("status() and status().unasked")
    command = "touch made; while [ ! -e go ]; do sleep .02; done"
    model.script(Call("bash", command=command), "Done.")
    nvim.command("Keel prompt Wait.")
    nvim.until("vim.uv.fs_stat('made') ~= nil")
    nvim.command("call append(1, 'mine') | write | write backup | saveas copy")
    nvim.command("edit b | call append(1, 'mine') | write")
    nvim.command("enew | call setline(1, 'notes') | write notes | edit made")
    (project / "go").touch()
    nvim.finished("Done.")
    nvim.command("Keel undo")
    nvim.wait_for_notice("Deleted made.")
    nvim.until("vim.fn.bufloaded('made') == 0")
    mine = dict.fromkeys(["a", "backup", "copy"], "a\nmine\n")
    assert on_disk(project) == mine | {"b": "b\nmine\n", "notes": "notes\n"}

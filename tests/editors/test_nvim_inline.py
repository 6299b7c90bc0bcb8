"""Inline edits, and the hunks that are drawn in buffers and listed for review."""

from tests.support.model import Call, Hang

MARKS = """
function marks(name)
  local namespace = vim.api.nvim_get_namespaces()[name]
  return vim.api.nvim_buf_get_extmarks(0, namespace, 0, -1, { details = true })
end
--- The hunks of the current buffer, as `LINE+COUNT` and `LINE-OLD TEXT`, joined by `|`.
function drawn()
  local found = {}
  for _, mark in ipairs(marks('keel.hunks')) do
    local line, details = mark[2] + 1, mark[4]
    for _, old in ipairs(details.virt_lines or {}) do
      table.insert(found, line .. '-' .. old[1][1] .. old[2][1])
    end
    if details.hl_group then table.insert(found, line .. '+' .. details.end_row - mark[2]) end
  end
  return table.concat(vim.fn.sort(found), '|')
end
function spinner()
  return vim.iter(marks('keel.inline')):find(function(mark) return mark[4].virt_text end)
end
function cursor() return vim.fn.expand('%:t') .. ':' .. vim.fn.line('.') end
"""


def edit(path, old, new):
    return Call("edit", filePath=path, oldString=old, newString=new)


def test_an_inline_edit_is_marked_drawn_refined_and_reverted(nvim, model, project):
    file = project / "a.py"
    file.write_text("def f():\n\treturn 1\n\nprint(f())\n")
    nvim.lua(MARKS)
    nvim.open("a.py")
    nvim.command("Keel refine More.")
    nvim.wait_for_notice("nothing to refine")

    model.script(hang := Hang(edit("a.py", "return 1", "two = 2\n\treturn two")))
    nvim.command("xmap <F2> <Plug>(keel-edit)")
    nvim.will_pick(typed="Make it two.")
    nvim.keys("Vj<F2>")
    assert hang.reached.wait(40)
    assert "Make it two." in model.requests[0].latest and "lines 1-2" in model.requests[0].latest
    nvim.until("status().others")
    assert "Keel: Make it two." in nvim.lua("return spinner()[4].virt_text[1][1]")
    hang.release()
    nvim.until("drawn() == '2+2|2-    return 1' and not spinner()")

    nvim.keys("ggO# Mine.<Esc>")
    model.script(edit("a.py", "two = 2", "two = 1 + 1"))
    nvim.command("Keel refine As a sum.")
    nvim.until("text_of(0):find('1 + 1', 1, true) and not spinner()")
    assert "Make it two." in model.requests[-1].text and "As a sum." in model.requests[-1].latest
    nvim.until("drawn() == '3+2|3-    return 1'")
    assert nvim.lua("return #vim.api.nvim_list_wins()") == 1

    nvim.command("Keel revert all")
    nvim.until("drawn() == ''")
    assert nvim.text == "# Mine.\ndef f():\n\treturn 1\n\nprint(f())"

    model.script("No tests are needed.")
    nvim.command("2,3Keel test")
    nvim.wait_for_notice("No tests are needed.")
    assert "lines 2-3" in model.requests[-1].latest


def test_hunks_are_walked_across_files_listed_and_kept(nvim, model, project):
    (project / "a").write_text("one\n1\n2\n3\ntwo\n")
    (project / "b").write_text("4\n5\nthree\n")
    edits = [edit("a", "one", "ONE"), edit("a", "two", "TWO"), edit("b", "three\n", "")]
    model.script([*edits, Call("write", filePath="c", content="new\n")], "Changed.")
    nvim.lua(MARKS)
    nvim.open("a")
    nvim.command("Keel prompt Go.")
    nvim.finished("Changed.")
    nvim.until("drawn() == '1+1|1-one|5+1|5-two'")
    assert "Keel ready" in nvim.lua("return require('keel').statusline()")

    for subcommand, place in [
        *(("next", place) for place in ("a:5", "b:2", "c:1", "a:1")),
        *(("previous", place) for place in ("c:1", "b:2")),
    ]:
        nvim.command(f"Keel {subcommand}")
        nvim.until(f"cursor() == '{place}'")
    assert nvim.lua("return drawn()") == "2-three"

    entries = "vim.tbl_map(function(item) return item.text end, vim.fn.getqflist())"
    nvim.command("Keel review")
    nvim.until("vim.bo.buftype == 'quickfix'")
    listed = ["+1 -1  ONE", "+1 -1  TWO", "+0 -1  three", "+1 -0  (created)"]
    assert nvim.lua(f"return {entries}") == listed
    nvim.command("cc 2")
    nvim.command("Keel revert all capitals are too loud")
    nvim.until("#vim.fn.getqflist() == 3 and drawn() == '1+1|1-one'")
    nvim.command("nmap <F2> <Plug>(keel-keep-all)")
    nvim.keys("<F2>")
    nvim.until("#vim.fn.getqflist() == 0 and drawn() == ''")
    assert [(project / name).read_text() for name in "abc"] == [
        "ONE\n1\n2\n3\ntwo\n",
        "4\n5\n",
        "new\n",
    ]
    nvim.command("Keel next")
    nvim.wait_for_notice("no changes to review")

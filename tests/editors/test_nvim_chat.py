import random
import stat
import subprocess

import pytest
from PIL import Image

from tests.support.model import Call, Hang, Think
from tests.support.nvim import Neovim
from tests.support.nvim_chat import NeovimChat

CHOOSES_FIRST = "vim.ui.select = function(items, _, done) done(items[1]) end"
RECORDS_WRITES = """
writes, parsed = {}, 0
vim.api.nvim_buf_attach(buffer_of('keelchat'), false, {
  on_lines = function(_, _, _, first, last, new_last)
    table.insert(writes, { last - first, new_last - first })
  end,
})
local parser = vim.treesitter.get_string_parser
vim.treesitter.get_string_parser = function(source, ...)
  parsed = parsed + #source
  return parser(source, ...)
end
"""


@pytest.fixture
def chat(nvim):
    return NeovimChat(nvim)


def test_each_kind_of_item_is_shown_and_opens_in_place(nvim, chat, model, project):
    (project / "a.py").write_text("one\ntwo\nthree\n")
    todos = [
        {"content": "Look", "status": "completed"},
        {"content": "Test", "status": "in_progress"},
    ]
    model.script(
        [Think("Let me ponder."), "An open fence:\n```lua\nlocal x", Call("read", filePath="a.py")],
        [
            Call("edit", filePath="a.py", oldString="two", newString="2\n2.5"),
            Call("read", filePath="missing"),
            Call("todowrite", todos=todos),
        ],
        "It is **bold**, see a.py:3.\n\nvim: set tabstop=13:",
    )
    nvim.command("Keel chat")
    assert "What shall we work on?" in chat.text
    chat.send("First *line*<CR>second line")
    text = chat.finished("vim: set")
    assert text.startswith("First *line*\nsecond line\n") and "What shall" not in text
    assert chat.margin("second line") == "KeelPromptBar" and chat.is_at_end
    assert "✓ edit a.py +2 -1" in text and "✗ read missing  failed" in text
    assert "Todo 1 of 2  Test ▸" in text
    chat.press("Todo 1")
    assert "Todo 1 of 2 ▾\n  [x] Look\n  [>] Test" in chat.text
    assert "ready" in chat.bar() and "% of " in chat.bar()
    assert "build · anthropic/claude-opus-5-5" in chat.bar("keelinput")
    assert "sandbox off" in chat.bar("keelinput")
    line = "%{%v:lua.require'keel.status'.line()%}"
    said = nvim.lua("return vim.api.nvim_eval_statusline(..., { maxwidth = 200 }).str", line)
    assert said.startswith("Keel ready · anthropic/claude-opus-5-5 · ") and "% of " in said

    assert "@markup.strong.markdown_inline" in chat.groups("bold")
    assert "concealed" in chat.groups("**bold") and "KeelCode" not in chat.groups("It is")
    assert "Let me ponder." not in text
    chat.press("Reasoning")
    assert "Let me ponder." in chat.text and "@keyword.lua" in chat.groups("local x")
    chat.press("Let me ponder.")
    assert "Let me ponder." not in chat.text
    chat.press("edit a.py")
    nvim.wait_for_text("\n+2.5\n")
    assert (chat.groups("-two"), chat.groups("+2.5")) == (
        ["KeelCode", "KeelMinus"],
        ["KeelCode", "KeelPlus"],
    )
    nvim.command("doautocmd BufRead")
    assert nvim.lua("return vim.bo.tabstop") == 8
    with pytest.raises(AssertionError, match="E382"):
        nvim.command("write")

    chat.type("g?")
    nvim.wait_for_text("Rewind to before this prompt")
    chat.press("a.py:3")
    nvim.until("not showing('Rewind to before')")
    nvim.until("vim.fn.expand('%:t') == 'a.py' and vim.fn.line('.') == 3")
    chat.press("First", "p")
    nvim.wait_for_text("Pinned your prompt")
    nvim.lua(CHOOSES_FIRST)
    chat.press("It is", "[[U")
    chat.wait_for_draft("First *line*\nsecond line")
    nvim.until("not showing('bold')")
    assert (project / "a.py").read_text() == "one\ntwo\nthree\n"


def test_a_question_is_answered_only_on_purpose(nvim, chat, model, project):
    options = [{"label": "Red"}, {"label": "Blue"}]
    model.script(
        ["[1] Pretend", Call("bash", command="touch first")],
        [
            Call("bash", command="touch second"),
            Call("question", questions=[{"question": "Which colour?", "options": options}]),
        ],
        Call("bash", command="touch third"),
        "Left alone.",
        Call("bash", command="touch fourth"),
    )
    (project / "a.txt").write_text("a\n")
    chat.send("Go.")
    nvim.wait_for_text("?\ntouch first")
    chat.state("waiting")
    nvim.wait_for_text("bash touch first  waiting")
    assert nvim.lua("return vim.bo.filetype") == "keelinput" and "waiting" in chat.bar()
    assert (chat.margin("[1] Allow"), chat.margin("[1] Pretend")) == ("KeelQuestion", "")
    chat.type("1<CR>i1<CR><Esc>ggdG")
    chat.press("[1] Pretend", "<CR>G<CR>1k1k<Esc>")
    nvim.lua("vim.ui.input = function(_, done) done('Not that one.') end")
    chat.press("[1] Allow", "r")
    nvim.wait_for_text("?\ntouch second")
    assert "Not that one." in model.requests[-1].results[0]

    # Another session's question waits, and then appears where this one was.
    nvim.lua("""
    local uri = vim.uri_from_fname(vim.fn.getcwd() .. '/a.txt')
    require('keel.server').execute('keel.action', { action = 'edit', uri = uri, text = 'Touch.' })
    local handlers, method = keel().handlers, 'window/showMessageRequest'
    local ask = handlers[method]
    handlers[method] = function(...) has_asked = true return ask(...) end
    """)
    nvim.until("has_asked")
    chat.press("[1] Allow")
    nvim.wait_for_text("?\ntouch third")
    chat.type("<CR>1<Esc>")

    # It moves to a window of its own while the chat is closed, also in another tab page.
    chat.type("q")
    nvim.wait_for_text("?\ntouch third")
    nvim.command("tabnew")
    nvim.until("vim.fn.bufwinid(showing('touch third')) ~= -1")
    nvim.command("Keel chat")
    assert "?\ntouch third" in chat.text and nvim.lua("return #vim.api.nvim_list_wins()") == 4
    nvim.command("Keel refuse")
    nvim.wait_for_text("Which colour?\n")
    nvim.until("not require('keel.status').current().others")
    nvim.command("Keel answer 2 but dark")
    nvim.wait_for_text("?\ntouch fourth")
    assert "Blue; but dark" in model.requests[-1].results[-1]
    nvim.keys("<C-c>")  # Typed while the test waits in Lua, it would only interrupt that wait.
    chat.state("idle")
    nvim.until("not showing('[1] Allow')")
    assert sorted(path.name for path in project.iterdir()) == ["a.txt", "second"]


def test_a_running_turn_is_steered_and_queued_and_a_hidden_chat_gives_notice(nvim, chat, model):
    slow = Hang(["Half a thought", Call("glob", pattern="*")])
    model.script(slow, "Steered.", "Dequeued.")
    chat.send("Begin.")
    nvim.wait_for_text("Half a thought")
    chat.send("Afterwards.", "<C-q>")
    nvim.wait_for_text("Queued  Afterwards.")
    chat.send("Meanwhile.")
    nvim.wait_for_text("Steers  Meanwhile.")
    assert "working" in chat.bar()
    nvim.command("quit")
    nvim.until("#vim.api.nvim_list_wins() == 1")
    slow.release()
    nvim.wait_for_notice("Keel is done")
    nvim.command("Keel chat")
    text = chat.finished("Dequeued.")
    assert "Meanwhile.\njoined the running turn\n\nSteered.\n\nAfterwards." in text
    assert "Queued" not in text

    chat.write("unsent<Up>")
    chat.wait_for_draft("Afterwards.")
    chat.type("<Up><Up><Up>")
    chat.wait_for_draft("Begin.")
    chat.type("<Down><Down><Down>")
    chat.wait_for_draft("unsent")
    model.script("Once more.")
    chat.type("<Up>")
    chat.wait_for_draft("Afterwards.")
    chat.type("<C-s>")
    chat.finished("Once more.")
    chat.wait_for_draft("unsent")


def test_the_input_completes_and_attaches_and_loses_nothing(nvim, chat, model, project, home):
    (project / "alpha.py").write_text("one\ntwo\nthree\n")
    subprocess.run("git init -q && git add .", shell=True, cwd=project, check=True)
    Image.new("RGB", (4, 4)).save(project / "shot.png")
    (project / "fake.png").write_text("no image")
    labels = "vim.inspect(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true }))"
    nvim.open("alpha.py")
    nvim.lua("""
    local problem = { lnum = 0, col = 0, message = 'Undefined name' }
    vim.diagnostic.set(vim.api.nvim_create_namespace('linter'), 0, { problem })
    """)
    nvim.command("1Keel attach")
    nvim.command("wincmd t")
    nvim.command("2,3Keel attach")
    nvim.wait_for_notice("That replaced alpha.py:1-1")
    nvim.lua("vim.api.nvim_buf_set_lines(vim.fn.bufnr('alpha.py'), 1, 1, true, { 'inserted' })")
    for what in ("diagnostics", "diff", "image shot.png", "image fake.png", "image none.png"):
        nvim.command(f"Keel attach {what}")
    nvim.wait_for_notice("Cannot read `none.png`")
    for label in ("alpha.py:2-3", "diagnostics of alpha.py", "git diff", "shot.png", "fake.png"):
        assert f"+ {label}" in nvim.lua(f"return {labels}")

    chat.write("/")
    nvim.until("vim.fn.pumvisible() == 1")
    chat.type("<BS>See @alp")
    nvim.until("vim.fn.pumvisible() == 1 and #vim.fn.complete_info().items == 1")
    chat.type("<Tab><CR><Esc>")
    written = nvim.text
    assert written.strip() == "See @alpha.py"
    chat.type("<CR>")
    nvim.wait_for_notice("fake.png is not a PNG")
    nvim.until("not next(keel().requests)")
    assert nvim.text == written and model.requests == []

    draft, images = sorted((home / ".local/state/nvim/keel/drafts").iterdir())
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (draft.parent, draft, images)]
    assert modes == [0o700, 0o600, 0o600]
    chat.type("q")
    nvim.command("Keel chat")
    assert nvim.text == written

    model.script("Seen.", "Bare.")
    nvim.lua("vim.ui.select = function(items, _, done) done(items[#items]) end")
    chat.type("gd<CR>")
    assert "+ shot.png" in chat.finished("Seen.")
    for words in ("lines 3-4", "Undefined name", "+three"):
        assert words in model.requests[0].latest
    chat.send("More.")
    chat.finished("Bare.")
    assert "alpha.py" in model.requests[1].latest and "+three" not in model.requests[1].latest
    nvim.until(f"not vim.uv.fs_stat([[{draft}]]) and not vim.uv.fs_stat([[{images}]])")


def test_a_long_session_is_paged_and_follows_the_end_until_the_user_moves(nvim, chat, model):
    todos = [{"content": f"Step {n}.", "status": "completed"} for n in range(100)]
    lists = [Call("todowrite", todos=todos[n:]) for n in range(3)]
    slow = Hang("Half a thought")
    model.script(lists, "Listed.", slow)
    chat.send("The very first.")
    chat.finished("Listed.")
    nvim.command("Keel restart")
    assert "The very first." not in nvim.wait_for_text("Show earlier")
    chat.press("Show earlier")
    assert "Show earlier" not in nvim.wait_for_text("The very first.")

    chat.send("Go on.")
    nvim.wait_for_text("Half a thought")
    assert chat.is_at_end
    chat.press("Step 50.", "")
    slow.release()
    chat.state("idle")
    assert nvim.lua("return vim.api.nvim_get_current_line()") == "  [x] Step 50."


def test_a_delta_costs_the_same_after_thousands_of_items(nvim, chat, model):
    model.script("Hi.")
    chat.send("Hello.")
    chat.finished("Hi.")
    paragraphs = "A paragraph with `code` in it.\n\n" * 500
    items = [{"kind": "text", "text": f"Reply **{n}**"} for n in range(4000)]
    items.append({"kind": "text", "text": f"{paragraphs}The **last"})
    update = {"session": "long", "first": 0, "length": len(items)}
    changes = [{"index": index, "item": item} for index, item in enumerate(items)]
    apply = "require('keel.chat').on_chat(...)"
    nvim.lua(apply, update | {"reset": True, "changes": changes})
    nvim.lua(RECORDS_WRITES)
    nvim.lua(apply, update | {"changes": [{"index": 4000, "append": "** words"}]})
    assert nvim.lua("return { writes, parsed }") == [[[1, 1]], len("The **last** words\n")]
    assert "@markup.strong.markdown_inline" in chat.groups("last") and chat.is_at_end
    marks = "return #vim.api.nvim_buf_get_extmarks(buffer_of('keelchat'), -1, 0, -1, {})"
    assert nvim.lua(marks) < 200

    # However odd the text, and wherever it is cut, it ends as if it had come whole.
    pieces = [
        "```",
        "~~~",
        "lua",
        "\n",
        "\n\n",
        "\r\n",
        "**",
        "`",
        "é🙂",
        "\0",
        "    ",
        "- ",
        "a.py:1",
    ]
    looks = f"return {{ text_of(buffer_of('keelchat')), {marks.removeprefix('return ')} }}"
    for seed in range(20):
        deltas = random.Random(seed).choices(pieces, k=30)
        update = {"session": f"odd {seed}", "first": 0, "length": 1}
        whole = [{"index": 0, "item": {"kind": "text", "text": "".join(deltas)}}]
        streamed = [{"index": 0, "item": {"kind": "text"}}]
        streamed += [{"index": 0, "append": delta} for delta in deltas]
        nvim.lua(apply, update | {"reset": True, "changes": whole})
        expected = nvim.lua(looks)
        for change in streamed:
            nvim.lua(apply, update | {"changes": [change]})
        assert nvim.lua(looks) == expected


def test_without_a_key_the_chat_points_to_connect_and_does_not_hold_up_quitting(
    nvim, project, monkeypatch
):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with Neovim(project) as keyless:
        chat = NeovimChat(keyless)
        keyless.command("Keel chat")
        keyless.wait_for_text("Run :Keel connect")
        assert "not connected" in chat.bar()
        keyless.command("Keel prompt Too soon.")
        keyless.wait_for_notice("Run `:Keel connect`, or set ANTHROPIC_API_KEY")
        keyless.command("wincmd h")
        with pytest.raises(AssertionError, match="has exited"):
            keyless.command("quit")

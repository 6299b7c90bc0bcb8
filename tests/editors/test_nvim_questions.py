"""A question in Neovim is answered only by someone who has seen it."""

import pytest

# The plugin's clock stands still unless the test moves it, and the test plays the server.
_PRELUDE = """
now, answers, questions = 0, {}, require('keel.questions')
vim.uv.now = function() return now end
function ask(id, ...)
  local actions = vim.tbl_map(function(title) return { title = title } end, { ... })
  local options = vim.tbl_map(function(label)
    return { id = label, label = label, kind = label == 'Refuse' and 'reject' or 'allow_once' }
  end, { ... })
  local info = { id = id, kind = 'approval', title = id, options = options }
  local params = { keel = info, actions = actions }
  coroutine.wrap(function()
    local answer = questions.on_request(nil, params)
    answers[id] = answer == vim.NIL and 'withdrawn' or answer.title
  end)()
end
vim.keymap.set('n', 'Y', '<Cmd>Keel answer 1<CR>')
"""


@pytest.fixture(params=["chat", "own window"])
def editor(nvim, request):
    if request.param == "chat":
        nvim.command("Keel chat")
        nvim.command("wincmd h")
    nvim.lua(_PRELUDE)
    return nvim


def press(nvim, keys):
    nvim.lua("vim.api.nvim_input(...)", keys)


def test_a_repeated_key_does_not_answer_the_next_question(editor):
    editor.lua("ask('first', 'Allow', 'Refuse') ask('second', 'Allow', 'Refuse') now = 1000")
    press(editor, "YY")
    editor.until("answers.first and (answers.second or #notices > 0)")
    editor.until("answers.second or showing('second')")
    press(editor, "Y")
    assert editor.lua("return answers") == {"first": "Allow"}
    editor.wait_for_notice("This question is new")
    editor.lua("now = 2000")
    press(editor, "Y")
    assert editor.until("answers.second") == "Allow"


def test_a_command_begun_for_one_question_does_not_answer_its_successor(editor):
    editor.lua("ask('first', 'Allow', 'Refuse') ask('second', 'Allow', 'Refuse') now = 1000")
    press(editor, ":Keel answer 1")
    editor.until("vim.fn.getcmdline() == 'Keel answer 1'")
    editor.lua("questions.on_cancel(nil, { id = 'first' })")
    editor.wait_for_text("second")
    editor.lua("now = 2000")
    press(editor, "<CR>")
    editor.until("answers.second or table.concat(notices):find('is new')")
    assert editor.lua("return answers") == {"first": "withdrawn"}
    press(editor, ":Keel answer 1<CR>")
    assert editor.until("answers.second") == "Allow"


@pytest.mark.parametrize(
    "choices", [["Allow", "Refuse"], ["Allow", "Always", "Refuse"], ["Refuse", "Allow"]]
)
def test_the_key_that_refuses_is_always_the_same(editor, choices):
    editor.lua("ask('asked', unpack(...)) now = 1000", choices)
    editor.command("Keel answer")
    press(editor, f"{len(choices)}<Esc>")
    assert not editor.lua("vim.wait(0) return answers")
    press(editor, "0")
    assert editor.until("answers.asked") == "Refuse"

"""Errors and lookups from ty, a real Python language server."""

import pytest

from tests.support.model import Call

STARTS_TY = """
local pushes = ...
vim.lsp.config('ty', {
  cmd = { 'ty', 'server' },
  filetypes = { 'python' },
  root_dir = vim.fn.getcwd(),
  before_init = function(params)
    params.capabilities.general.positionEncodings = { 'utf-16' } -- Keel counts bytes.
    if pushes then params.capabilities.textDocument.diagnostic = nil end
  end,
  on_init = function(client)
    if pushes then client.server_capabilities.diagnosticProvider = nil end
  end,
})
vim.lsp.enable('ty')
"""


def edit(path, old, new):
    return Call("edit", filePath=path, oldString=old, newString=new)


def lookup(operation, path, symbol="", **more):
    return Call("lookup", operation=operation, filePath=path, symbol=symbol, **more)


@pytest.mark.parametrize("pushes", [False, True], ids=["pulled", "pushed"])
def test_new_errors_and_lookups_reach_the_model(nvim, model, project, pushes):
    (project / "shown.py").write_text(
        "from hidden import total\nprint('🙂🙂🙂🙂', total([1]))\nprint(old_mistake)\n"
    )
    (project / "hidden.py").write_text("def total(prices: list[int]):\n    return sum(prices)\n")
    (project / "other.py").write_text("class Cart:\n    def add(self): ...\n")
    (project / "latin.py").write_bytes(b"# caf\xe9\nx = 1\n")
    model.script(
        edit("shown.py", "[1]", "[first_mistake]"),
        edit("hidden.py", "sum(prices)", "sum(second_mistake)"),
        [
            lookup("definition", "shown.py", "total", line=2),
            lookup("references", "hidden.py", "total"),
            lookup("hover", "shown.py", "total", line=2),
            lookup("symbols", "other.py"),
            lookup("symbols", "shown.py", "Cart"),
        ],
        [edit("latin.py", "x = 1", "x = 2"), Call("bash", command="echo 'NEW = 1' >> other.py")],
        lookup("symbols", "other.py"),
        "Looked.",
    )
    nvim.lua("require('keel').setup({ settings = { permission = { bash = 'allow' } } })")
    nvim.lua(STARTS_TY, pushes)
    nvim.open("shown.py")
    nvim.until("#vim.diagnostic.get(0) == 1")
    nvim.command("Keel prompt Go.")
    nvim.wait_for_text("Looked.")

    shown, hidden, found, _, reloaded = (request.results for request in model.requests[1:])
    assert "shown.py:2" in shown[0] and "`first_mistake` used when not defined" in shown[0]
    assert "old_mistake" not in shown[0]
    assert "hidden.py:2" in hidden[0] and "`second_mistake` used when not defined" in hidden[0]
    definition, references, hover, outline, symbols = found
    assert "hidden.py:1" in definition and "shown.py:2" in references
    assert "prices: list[int]" in hover
    assert "Class Cart" in outline and "Method add" in outline
    assert "other.py:1" in symbols
    assert "NEW" in reloaded[0]
    assert (project / "latin.py").read_bytes() == b"# caf\xe9\nx = 2\n"
    assert nvim.lua("return vim.fn.bufwinid('hidden.py')") == -1
    assert nvim.lua("return vim.fn.bufloaded('latin.py')") == 0

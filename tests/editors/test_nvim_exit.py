"""Neovim runs the callbacks that are still queued after it has unloaded its buffers."""

import pytest

from tests.support.model import Call

# Each is queued at the last moment, as a message from the server is that arrives during the exit.
LATE = {
    "status": "client.handlers['keel/status'](nil, { state = 'idle' })",
    "chat": "client.handlers['keel/chat'](nil, { first = 0, length = 0, reset = true })",
    "withdrawal": "client.handlers['$/cancelRequest'](nil, { id = id })",
}
_ON_EXIT = """
local client, id = keel(), require('keel.questions').oldest().info.id
local report = ...
local schedule = vim.schedule
local function reported(callback)
  local _, failure = pcall(callback)
  local file = assert(io.open(report, 'a'))
  file:write(type(failure) == 'string' and failure or '.')
  file:close()
end
vim.api.nvim_create_autocmd('VimLeave', { callback = function()
  vim.schedule = function(callback) schedule(function() reported(callback) end) end
  vim.schedule(function() %s end)
end })
"""


@pytest.mark.parametrize("message", LATE)
def test_a_message_during_the_exit_raises_no_error(nvim, model, tmp_path, message):
    """The error's traceback would leave Neovim waiting for ever at a "More" prompt."""
    model.script(Call("bash", command="touch marker"))
    nvim.command("Keel chat")
    nvim.command("Keel prompt Go.")
    nvim.wait_for_text("[1] Allow")
    nvim.lua(_ON_EXIT % LATE[message], str(tmp_path / "report"))
    nvim.stdin.close()
    nvim.wait()
    assert set((tmp_path / "report").read_text()) == {"."}

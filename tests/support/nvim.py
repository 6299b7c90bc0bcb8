"""A real, headless Neovim with the plugin, driven over its RPC channel."""

import os
import subprocess
from pathlib import Path

import msgspec

from tests.support.command import BIN

PLUGIN = Path(__file__).parents[2] / "editors" / "nvim"
_WAIT = """
local source = ...
local found
vim.wait(40000, function() found = loadstring('return ' .. source)() return found and true end, 10)
return found or error(source .. ' never held. Notices: ' .. vim.inspect(notices))
"""
_PRELUDE = """
notices = {}
vim.notify = function(text) table.insert(notices, text) end
function text_of(buf) return table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), '\\n') end
--- The buffer of a visible window that holds the words.
function showing(words)
  for _, win in ipairs(vim.api.nvim_list_wins()) do
    local buf = vim.api.nvim_win_get_buf(win)
    if text_of(buf):find(words, 1, true) then return buf end
  end
end
function keel() return vim.lsp.get_clients({ name = 'keel' })[1] end
function lenses()
  if vim.fn.has('nvim-0.12') == 0 then return vim.lsp.codelens.get(0) end
  return vim.tbl_map(function(item) return item.lens end, vim.lsp.codelens.get({ bufnr = 0 }))
end
function status() return require('keel.status').current() or {} end
"""
_PICKS = """
local labels, typed = ...
vim.ui.input = function(_, done) done(typed) end
vim.ui.select = function(items, options, done)
  offered = vim.tbl_map(options.format_item, items)
  local words = table.remove(labels, 1)
  local function named(item) return words and options.format_item(item):find(words, 1, true) end
  done(vim.iter(items):find(named))
end
offered = nil
"""


class Neovim(subprocess.Popen):
    def __init__(self, folder, init=None):
        """If an `init` file is given, it has to load the plugin itself."""
        # As installed: `keel` is on the PATH, and `setup()` is never called.
        path = os.pathsep.join([BIN, os.environ["PATH"]])
        options = ["-n", "--embed", "--headless"]
        options += ["-u", init] if init else ["--clean", "--cmd", f"set rtp^={PLUGIN}"]
        super().__init__(
            ["nvim", *options],
            env=os.environ | {"PATH": path},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        while not self.lua("return vim.v.vim_did_enter"):
            pass  # It already answers while its init file waits for something.
        self.lua(_PRELUDE)

    def lua(self, source, *arguments):
        self.stdin.write(msgspec.msgpack.encode([0, 1, "nvim_exec_lua", [source, arguments]]))
        self.stdin.flush()
        data = b""
        while piece := self.stdout.read1():
            data += piece
            try:
                _, _, error, result = msgspec.msgpack.decode(data)
            except msgspec.DecodeError:
                continue  # The rest is still to come.
            assert error is None, error[1]
            return result
        raise AssertionError("Neovim has exited")

    def command(self, line):
        self.lua("vim.cmd(...)", line)

    def keys(self, keys):
        self.lua("vim.api.nvim_feedkeys(vim.keycode(...), 'x', false)", keys)

    def until(self, expression):
        return self.lua(_WAIT, expression)

    def wait_for_text(self, words):
        """Waits for a window that contains the words, and returns all its text."""
        return self.lua("return text_of(...)", self.until(f"showing([==[{words}]==])"))

    def wait_for_notice(self, words):
        self.until(f"table.concat(notices, ' '):find([==[{words}]==], 1, true)")

    def finished(self, words):
        """Like `shown`, but also waits until no session is running."""
        self.wait_for_text(words)
        self.until("status().state == 'idle' and not status().others")
        return self.wait_for_text(words)

    def open(self, name):
        self.command(f"edit {name}")
        self.until("#vim.lsp.get_clients({ name = 'keel', bufnr = 0 }) == 1")

    def will_choose(self, title, typed=None):
        """Picks a code action from the next menu. `typed` answers `vim.ui.input`."""
        choose = """
        local title, typed = ...
        vim.ui.input = function(_, done) done(typed) end
        vim.ui.select = function(items, _, done)
          local function named(item) return item.action.title == title end
          done(assert(vim.iter(items):find(named), vim.inspect(items)))
        end
        """
        self.lua(choose, title, typed)

    def will_pick(self, *labels, typed=None):
        """Picks from the next menus by words of a label. `offered` holds the last labels."""
        self.lua(_PICKS, labels, typed)

    @property
    def name(self):
        return self.lua("return vim.api.nvim_buf_get_name(0)")

    @property
    def text(self):
        return self.lua("return text_of(0)")

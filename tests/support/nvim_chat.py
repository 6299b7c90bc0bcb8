"""The Neovim plugin's chat, used with keys as a person would."""

_PRELUDE = """
function window_of(filetype)
  return vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(win)
    return vim.bo[vim.api.nvim_win_get_buf(win)].filetype == filetype
  end)
end
function buffer_of(filetype) return vim.api.nvim_win_get_buf(assert(window_of(filetype))) end
function line_with(words)
  for line, text in ipairs(vim.api.nvim_buf_get_lines(buffer_of('keelchat'), 0, -1, true)) do
    if text:find(words, 1, true) then return line, text:find(words, 1, true) - 1 end
  end
  error(words .. ' is not in the chat')
end
"""
_GROUPS = """
local line, column = line_with(...)
return vim.tbl_map(
  function(mark) return mark.opts.hl_group or mark.opts.line_hl_group or 'concealed' end,
  vim.inspect_pos(buffer_of('keelchat'), line - 1, column, { extmarks = 'all' }).extmarks
)
"""
_MARGIN = """
local win = window_of('keelchat')
local options = { winid = win, use_statuscol_lnum = line_with(...), highlights = true }
local margin = vim.api.nvim_eval_statusline(vim.wo[win].statuscolumn, options)
return vim.trim(margin.str) ~= '' and margin.highlights[1].group or ''
"""
_BAR = """
local win = window_of(...)
local options = { winid = win, use_winbar = true, maxwidth = 200 }
return vim.api.nvim_eval_statusline(vim.wo[win].winbar, options).str
"""


class NeovimChat:
    def __init__(self, nvim):
        self.nvim = nvim
        nvim.lua(_PRELUDE)

    def type(self, keys):
        """Unlike `Neovim.keys`, this can stay in Insert mode."""
        self.nvim.lua("vim.api.nvim_input(...)", keys)

    def write(self, keys):
        self.nvim.command("Keel")
        self.type(keys)

    def send(self, text, key="<C-s>"):
        self.write(f"{text}{key}<Esc>")
        self.wait_for_draft("")

    def wait_for_draft(self, text):
        self.nvim.until(f"text_of(buffer_of('keelinput')) == [==[{text}]==]")

    def state(self, state):
        self.nvim.until(f"(require('keel.status').current() or {{}}).state == '{state}'")

    def finished(self, words):
        """Waits for the words and for the turn's end, and returns the conversation."""
        self.nvim.wait_for_text(words)
        self.state("idle")
        return self.text

    def press(self, words, keys="<CR>"):
        """Types keys with the cursor on the first place that has the words."""
        self.nvim.lua(
            "vim.api.nvim_set_current_win(window_of('keelchat'))"
            "vim.api.nvim_win_set_cursor(0, { line_with(...) })",
            words,
        )
        self.type(keys)

    def groups(self, words):
        """Returns the highlight groups at the start of the words."""
        return self.nvim.lua(_GROUPS, words)

    def margin(self, words):
        """Returns the highlight group of the bar beside the words, if there is one."""
        return self.nvim.lua(_MARGIN, words)

    def bar(self, filetype="keelchat"):
        return self.nvim.lua(_BAR, filetype)

    @property
    def text(self):
        return self.nvim.lua("return text_of(buffer_of('keelchat'))")

    @property
    def is_at_end(self):
        win = self.nvim.lua("return window_of('keelchat')")
        return self.nvim.lua("return vim.fn.line('.', ...) == vim.fn.line('$', ...)", win)

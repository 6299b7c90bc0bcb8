-- The chat's two windows, which open and close together, with their winbars and statuslines.
local async = require('keel.async')
local attachments = require('keel.chat.attachments')
local chat_buffer = require('keel.chat.buffer')
local status = require('keel.status')

local M = {}

--- Each highlight group links to a standard one, so that any colour scheme works.
local HIGHLIGHT_LINKS = {
  KeelPrompt = 'Title',
  KeelPromptBar = 'Function',
  KeelHeading = 'Title',
  KeelMuted = 'Comment',
  KeelKey = 'Special',
  KeelTool = 'Function',
  KeelMark = 'DiagnosticHint',
  KeelPlace = 'Underlined',
  KeelCode = 'CursorLine',
  KeelPlus = 'Added',
  KeelMinus = 'Removed',
  KeelDone = 'DiagnosticOk',
  KeelWorking = 'DiagnosticInfo',
  KeelWarning = 'DiagnosticWarn',
  KeelFailure = 'DiagnosticError',
  KeelQuestion = 'DiagnosticWarn',
}
local STATE_GROUPS = { idle = 'KeelDone', working = 'KeelWorking', waiting = 'KeelQuestion' }
local INPUT_ROWS = { min = 3, max = 12 }

---@type { conversation: integer, input: integer }?
local windows

---@param win integer
---@param options table<string, any>
local function set_window_options(win, options)
  local shared = { wrap = true, linebreak = true, foldenable = false, scrolloff = 0 }
  for name, value in pairs(vim.tbl_extend('error', shared, options)) do
    vim.wo[win][0][name] = value
  end
  vim.wo[win][0].winfixbuf, vim.wo[win][0].winfixwidth = true, true
end

--- Closes the chat when the user quits the last other window, so that Neovim can exit.
local function close_with_last_window()
  local chat = M.visible_windows()
  local others = chat and vim.tbl_filter(function(win)
    local is_chat = win == chat.conversation or win == chat.input
    return not is_chat and vim.fn.win_gettype(win) ~= 'popup'
  end, vim.api.nvim_tabpage_list_wins(0))
  if vim.deep_equal(others, { vim.api.nvim_get_current_win() }) then
    M.close()
    async.schedule(require('keel.questions').show_oldest) -- The quit may still fail.
  end
end

---@param input integer The input's buffer.
local function create(input)
  for group, link in pairs(HIGHLIGHT_LINKS) do
    vim.api.nvim_set_hl(0, group, { link = link, default = true })
  end
  local columns = vim.o.columns
  local width = math.min(math.max(math.floor(columns * 0.4), 50), 90, math.floor(columns / 2))
  local above = vim.api.nvim_open_win(chat_buffer.get(), false, {
    split = 'right',
    win = -1,
    width = width,
    style = 'minimal',
  })
  local below = vim.api.nvim_open_win(input, false, {
    split = 'below',
    win = above,
    height = INPUT_ROWS.min + 1,
    style = 'minimal',
  })
  windows = { conversation = above, input = below }
  set_window_options(above, {
    breakindent = true,
    breakindentopt = 'list:-1',
    smoothscroll = true,
    conceallevel = 2,
    concealcursor = 'nc',
    statuscolumn = "%{%v:lua.require'keel.chat.buffer'.statuscolumn()%}",
  })
  set_window_options(below, { winfixheight = true, statuscolumn = '  ' })
  local group = vim.api.nvim_create_augroup('keel.chat.panel', {})
  vim.api.nvim_create_autocmd('QuitPre', { group = group, callback = close_with_last_window })
  vim.api.nvim_create_autocmd('WinClosed', {
    group = group,
    pattern = { tostring(above), tostring(below) },
    callback = async.schedule_wrap(function()
      if windows and windows.conversation == above then
        require('keel.chat').close()
      end
    end),
  })
end

--- Opens the windows in this tab page without taking the focus.
---@param input integer The input's buffer.
function M.open(input)
  M.close()
  create(input)
  M.update()
end

function M.close()
  local closing = windows or {}
  windows = nil
  for _, win in pairs(closing) do
    if vim.api.nvim_win_is_valid(win) then
      if #vim.api.nvim_list_tabpages() == 1 and vim.fn.winlayout()[1] == 'leaf' then
        vim.cmd.new() -- The last window cannot be closed.
      end
      vim.api.nvim_win_close(win, true)
    end
  end
end

--- Returns the chat's windows if they are in this tab page.
---@return { conversation: integer, input: integer }?
function M.visible_windows()
  local here = vim.api.nvim_tabpage_list_wins(0)
  local is_here = windows
    and vim.list_contains(here, windows.conversation)
    and vim.list_contains(here, windows.input)
  return is_here and windows or nil
end

--- Updates the winbars and statuslines, and resizes the input to fit its text.
function M.update()
  if not (windows and vim.iter(vim.tbl_values(windows)):all(vim.api.nvim_win_is_valid)) then
    return
  end
  local current = status.current()
  local group = current and not current.problem and STATE_GROUPS[current.state] or 'KeelWarning'
  current = current or { state = 'idle' }
  local above, below = vim.wo[windows.conversation][0], vim.wo[windows.input][0]
  local state, usage = status.state(), status.join(current.usage)
  above.winbar = ('%%#%s#● %%*%s %%=%%<%s '):format(group, state, usage)
  above.statusline = '  ' .. status.join(current.title or 'Keel') .. '%<'
  local choices = status.join(current.agent, current.model, current.effort, status.sandbox())
  below.winbar = '  ' .. choices .. '%<'
  local keys = current.state == 'idle' and '^S send  g? keys' or '^S steer  ^Q queue  ^C stop'
  below.statusline = ('  %%<%s%%= %s '):format(status.join(attachments.file_name()), keys)

  local rows = vim.api.nvim_win_text_height(windows.input, {}).all
  local height = math.min(math.max(rows, INPUT_ROWS.min), INPUT_ROWS.max) + 1
  if height ~= vim.w[windows.input].keel_height then -- Otherwise keep a size that the user set.
    vim.w[windows.input].keel_height = height
    vim.api.nvim_win_set_height(windows.input, height)
  end
end

return M


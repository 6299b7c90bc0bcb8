-- The chat's two windows, which open and close together, and their bars.
local attachments = require('keel.chat.attachments')
local later = require('keel.later')
local page = require('keel.chat.page')
local status = require('keel.status')

local M = {}

local STATE_GROUPS = { idle = 'KeelDone', working = 'KeelWorking', waiting = 'KeelQuestion' }
local INPUT_ROWS = { least = 3, most = 12 }

---@type { conversation: integer, input: integer }?
local windows

---@param win integer
---@param own table<string, any>
local function dress(win, own)
  local shared = { wrap = true, linebreak = true, foldenable = false, scrolloff = 0 }
  for name, value in pairs(vim.tbl_extend('error', shared, own)) do
    vim.wo[win][0][name] = value
  end
  vim.wo[win][0].winfixbuf, vim.wo[win][0].winfixwidth = true, true
end

--- The chat alone does not keep Neovim from quitting.
local function leave_with_last_window()
  local chat = M.visible()
  local others = chat and vim.tbl_filter(function(win)
    local is_chat = win == chat.conversation or win == chat.input
    return not is_chat and vim.fn.win_gettype(win) ~= 'popup'
  end, vim.api.nvim_tabpage_list_wins(0))
  if vim.deep_equal(others, { vim.api.nvim_get_current_win() }) then
    M.close()
    later.schedule(require('keel.questions').place) -- The quit may be refused.
  end
end

---@param input integer Its buffer.
local function create(input)
  require('keel.chat.highlights').define()
  local columns = vim.o.columns
  local width = math.min(math.max(math.floor(columns * 0.4), 50), 90, math.floor(columns / 2))
  local above = vim.api.nvim_open_win(page.buffer(), false, {
    split = 'right',
    win = -1,
    width = width,
    style = 'minimal',
  })
  local below = vim.api.nvim_open_win(input, false, {
    split = 'below',
    win = above,
    height = INPUT_ROWS.least + 1,
    style = 'minimal',
  })
  windows = { conversation = above, input = below }
  dress(above, {
    breakindent = true,
    breakindentopt = 'list:-1',
    smoothscroll = true,
    conceallevel = 2,
    concealcursor = 'nc',
    statuscolumn = "%{%v:lua.require'keel.chat.page'.margin()%}",
  })
  dress(below, { winfixheight = true, statuscolumn = '  ' })
  local group = vim.api.nvim_create_augroup('keel.chat.panel', {})
  vim.api.nvim_create_autocmd('QuitPre', { group = group, callback = leave_with_last_window })
  vim.api.nvim_create_autocmd('WinClosed', {
    group = group,
    pattern = { tostring(above), tostring(below) },
    callback = later.schedule_wrap(function()
      if windows and windows.conversation == above then
        require('keel.chat').close()
      end
    end),
  })
end

--- Opens it in this tab page, without taking the focus.
---@param input integer Its buffer.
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

--- Its windows, if they are in this tab page.
---@return { conversation: integer, input: integer }?
function M.visible()
  local here = vim.api.nvim_tabpage_list_wins(0)
  local is_here = windows
    and vim.list_contains(here, windows.conversation)
    and vim.list_contains(here, windows.input)
  return is_here and windows or nil
end

--- Sets the bars, and fits the input to its text.
function M.update()
  if not (windows and vim.iter(vim.tbl_values(windows)):all(vim.api.nvim_win_is_valid)) then
    return
  end
  local now = status.current()
  local group = now and not now.problem and STATE_GROUPS[now.state] or 'KeelWarning'
  now = now or { state = 'idle' }
  local above, below = vim.wo[windows.conversation][0], vim.wo[windows.input][0]
  local state, usage = status.state(), status.join(now.usage)
  above.winbar = ('%%#%s#● %%*%s %%=%%<%s '):format(group, state, usage)
  above.statusline = '  ' .. status.join(now.title or 'Keel') .. '%<'
  below.winbar = '  ' .. status.join(now.agent, now.model, now.effort) .. '%<'
  local keys = now.state == 'idle' and '^S send  g? keys' or '^S steer  ^Q queue  ^C stop'
  below.statusline = ('  %%<%s%%= %s '):format(status.join(attachments.file_name()), keys)

  local rows = vim.api.nvim_win_text_height(windows.input, {}).all
  local height = math.min(math.max(rows, INPUT_ROWS.least), INPUT_ROWS.most) + 1
  if height ~= vim.w[windows.input].keel_height then -- Else the user's own size stands.
    vim.w[windows.input].keel_height = height
    vim.api.nvim_win_set_height(windows.input, height)
  end
end

return M

-- The conversation's buffer. It writes only the lines that differ, and colours only those in view.
local markdown = require('keel.chat.markdown')
local places = require('keel.chat.places')

local M = {}

local namespace = vim.api.nvim_create_namespace('keel.chat')
---@type integer?
local buf
--- One for each line of the buffer.
---@type keel.Row[]
local shown = {}

---@return integer[]
local function windows()
  return buf and vim.fn.win_findbuf(buf) or {}
end

---@param line integer From 1.
local function paint_line(line)
  local row, page = shown[line], assert(buf)
  if row.shaded then
    vim.api.nvim_buf_set_extmark(page, namespace, line - 1, 0, { line_hl_group = 'KeelCode' })
  end
  local links = row.question and {} or places.spans(row.text)
  for _, spans in ipairs({ markdown.spans(row), row.spans or {}, links }) do
    for _, span in ipairs(spans) do
      vim.api.nvim_buf_set_extmark(page, namespace, line - 1, span.from, {
        end_col = span.to,
        hl_group = span.group,
        conceal = not span.group and '' or nil,
      })
    end
  end
end

local function paint()
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    return
  end
  vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  for _, win in ipairs(windows()) do
    -- The cursor is always in view, even before the window has scrolled to it.
    local cursor, height = vim.api.nvim_win_get_cursor(win)[1], vim.api.nvim_win_get_height(win)
    for line = math.max(1, cursor - height), math.min(#shown, cursor + height) do
      paint_line(line)
    end
  end
end

---@param rows keel.Row[]
local function write(rows)
  local first, old_last, new_last = 1, #shown, #rows
  while first <= math.min(old_last, new_last) and shown[first].text == rows[first].text do
    first = first + 1
  end
  while first <= math.min(old_last, new_last) and shown[old_last].text == rows[new_last].text do
    old_last, new_last = old_last - 1, new_last - 1
  end
  local lines = {}
  for line = first, new_last do
    table.insert(lines, rows[line].text)
  end
  shown = rows
  if first <= math.max(old_last, new_last) then
    vim.bo[buf].modifiable = true
    vim.api.nvim_buf_set_lines(assert(buf), first - 1, old_last, true, lines)
    vim.bo[buf].modifiable = false
  end
end

---@param win integer
local function to_end(win)
  vim.api.nvim_win_call(win, function()
    -- Coming from the top fills the window, also after the text has shrunk.
    vim.fn.winrestview({ topline = 1, skipcol = 0, lnum = #shown, col = 0 })
    vim.fn.winline()
  end)
end

--- A scratch buffer that no text can configure, and that leaves nothing on disk.
---@return integer
function M.scratch()
  local new = vim.api.nvim_create_buf(false, true)
  vim.bo[new].modeline, vim.bo[new].undofile = false, false
  return new
end

---@return integer
function M.buffer()
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    buf, shown = M.scratch(), { { text = '' } }
    vim.bo[buf].undolevels, vim.bo[buf].modifiable = -1, false
    vim.bo[buf].formatlistpat = [[^\s*\([-*+◆✓✗●○]\|\d\+\.\|\[.\]\)\s]]
    require('keel.chat.keys').for_conversation(buf)
    vim.bo[buf].filetype = 'keelchat'
    vim.api.nvim_create_autocmd('WinScrolled', {
      group = vim.api.nvim_create_augroup('keel.chat.page', {}),
      callback = function()
        for _, win in ipairs(windows()) do
          if vim.v.event[tostring(win)] then
            return paint()
          end
        end
      end,
    })
  end
  return buf
end

---@return boolean
function M.is_shown()
  return #windows() > 0
end

--- A window whose cursor is on the last line follows the end.
---@param rows keel.Row[]
function M.show(rows)
  local last, under = #shown, {}
  for _, win in ipairs(windows()) do
    local line = vim.api.nvim_win_get_cursor(win)[1]
    under[win] = { row = shown[line], follows = line == last }
  end
  write(rows)
  for win, before in pairs(under) do
    local row = shown[vim.api.nvim_win_get_cursor(win)[1]]
    -- A choice must never slide under the cursor: Enter was meant for what stood there.
    local has_slid = row.choice
      and (row.choice ~= before.row.choice or row.question ~= before.row.question)
    local was_answered = before.row.question and row.question ~= before.row.question
    if before.follows or has_slid or was_answered then
      to_end(win)
    end
  end
  paint()
end

function M.follow()
  vim.iter(windows()):each(to_end)
  paint()
end

--- Puts the cursor on the first row that fits.
---@param win integer
---@param fits fun(row: keel.Row): boolean
function M.go_to(win, fits)
  for line, row in ipairs(shown) do
    if fits(row) then
      vim.api.nvim_win_set_cursor(win, { line, 0 })
      return paint()
    end
  end
end

---@param line? integer From 1. By default the cursor's.
---@return keel.Row
function M.row(line)
  return shown[line or vim.fn.line('.')]
end

--- For 'statuscolumn'.
---@return string
function M.margin()
  local row = shown[vim.v.lnum]
  return row and row.bar and ('%%#%s#▌%%* '):format(row.bar) or '%*  '
end

return M

-- The conversation's buffer. It rewrites only the lines that changed and highlights only those in
-- view.
local locations = require('keel.chat.locations')
local markdown = require('keel.chat.markdown')

local M = {}

local namespace = vim.api.nvim_create_namespace('keel.chat')
---@type integer?
local buf
--- The rendered rows, one for each line of the buffer.
---@type keel.Row[]
local current_rows = {}

---@return integer[]
local function windows()
  return buf and vim.fn.win_findbuf(buf) or {}
end

---@param line integer 1-based.
local function highlight_line(line)
  local row, target = current_rows[line], assert(buf)
  if row.shaded then
    vim.api.nvim_buf_set_extmark(target, namespace, line - 1, 0, { line_hl_group = 'KeelCode' })
  end
  local links = row.question and {} or locations.spans(row.text)
  for _, spans in ipairs({ markdown.spans(row), row.spans or {}, links }) do
    for _, span in ipairs(spans) do
      vim.api.nvim_buf_set_extmark(target, namespace, line - 1, span.from, {
        end_col = span.to,
        hl_group = span.group,
        conceal = not span.group and '' or nil,
      })
    end
  end
end

local function highlight_visible()
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    return
  end
  vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  for _, win in ipairs(windows()) do
    -- Use the cursor, because the window may not have scrolled to it yet.
    local cursor, height = vim.api.nvim_win_get_cursor(win)[1], vim.api.nvim_win_get_height(win)
    for line = math.max(1, cursor - height), math.min(#current_rows, cursor + height) do
      highlight_line(line)
    end
  end
end

--- Writes only the lines between the common prefix and the common suffix of the old and new rows.
---@param rows keel.Row[]
local function write_lines(rows)
  local old = current_rows
  local first, old_last, new_last = 1, #old, #rows
  while first <= math.min(old_last, new_last) and old[first].text == rows[first].text do
    first = first + 1
  end
  while first <= math.min(old_last, new_last) and old[old_last].text == rows[new_last].text do
    old_last, new_last = old_last - 1, new_last - 1
  end
  local lines = {}
  for line = first, new_last do
    table.insert(lines, rows[line].text)
  end
  current_rows = rows
  if first <= math.max(old_last, new_last) then
    vim.bo[buf].modifiable = true
    vim.api.nvim_buf_set_lines(assert(buf), first - 1, old_last, true, lines)
    vim.bo[buf].modifiable = false
  end
end

---@param win integer
local function scroll_window_to_end(win)
  vim.api.nvim_win_call(win, function()
    -- Scrolling from the top fills the window even if the text has become shorter.
    vim.fn.winrestview({ topline = 1, skipcol = 0, lnum = #current_rows, col = 0 })
    vim.fn.winline()
  end)
end

--- Creates a scratch buffer that ignores modelines and writes no undo file.
---@return integer
function M.create_scratch()
  local new = vim.api.nvim_create_buf(false, true)
  vim.bo[new].modeline, vim.bo[new].undofile = false, false
  return new
end

---@return integer
function M.get()
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    buf, current_rows = M.create_scratch(), { { text = '' } }
    vim.bo[buf].undolevels, vim.bo[buf].modifiable = -1, false
    vim.bo[buf].formatlistpat = [[^\s*\([-*+◆✓✗●○]\|\d\+\.\|\[.\]\)\s]]
    require('keel.chat.keymaps').setup_conversation(buf)
    vim.bo[buf].filetype = 'keelchat'
    vim.api.nvim_create_autocmd('WinScrolled', {
      group = vim.api.nvim_create_augroup('keel.chat.buffer', {}),
      callback = function()
        for _, win in ipairs(windows()) do
          if vim.v.event[tostring(win)] then
            return highlight_visible()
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

--- Replaces the rows. A window whose cursor is on the last line keeps following the end.
---@param rows keel.Row[]
function M.set_rows(rows)
  local last, cursors = #current_rows, {}
  for _, win in ipairs(windows()) do
    local line = vim.api.nvim_win_get_cursor(win)[1]
    cursors[win] = { row = current_rows[line], follows = line == last }
  end
  write_lines(rows)
  for win, before in pairs(cursors) do
    local row = current_rows[vim.api.nvim_win_get_cursor(win)[1]]
    -- Move the cursor off a choice that has just appeared under it, or Enter could pick it by
    -- accident.
    local is_new_choice = row.choice
      and (row.choice ~= before.row.choice or row.question ~= before.row.question)
    local was_answered = before.row.question and row.question ~= before.row.question
    if before.follows or is_new_choice or was_answered then
      scroll_window_to_end(win)
    end
  end
  highlight_visible()
end

function M.scroll_to_end()
  vim.iter(windows()):each(scroll_window_to_end)
  highlight_visible()
end

--- Moves the cursor to the first row that matches.
---@param win integer
---@param matches fun(row: keel.Row): boolean
function M.move_cursor(win, matches)
  for line, row in ipairs(current_rows) do
    if matches(row) then
      vim.api.nvim_win_set_cursor(win, { line, 0 })
      return highlight_visible()
    end
  end
end

---@param line? integer 1-based. Defaults to the cursor's line.
---@return keel.Row
function M.row_at(line)
  return current_rows[line or vim.fn.line('.')]
end

--- Returns the 'statuscolumn' text, which draws a row's bar in the margin.
---@return string
function M.statuscolumn()
  local row = current_rows[vim.v.lnum]
  return row and row.bar and ('%%#%s#▌%%* '):format(row.bar) or '%*  '
end

return M

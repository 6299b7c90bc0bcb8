-- Pending hunks: draws them in their buffers, jumps between them and lists them in the quickfix
-- list.
local async = require('keel.async')
local server = require('keel.server')

local M = {}

local DEBOUNCE_MS = 200
local NO_CHANGES = 'Keel has no changes to review.'
local QUICKFIX_TITLE = 'Keel: changes to review'

local namespace = vim.api.nvim_create_namespace('keel.hunks')
--- Only the reply to the latest request is drawn.
local last_request_id = 0
--- The buffers that have had hunks. Even `u` or CTRL-R can remove a hunk there or bring one back.
---@type table<integer, true>
local tracked_buffers = {}
--- The id of the quickfix list that is kept in sync with the hunks.
---@type integer?
local quickfix_id

--- Expands tabs and pads the line, because virtual lines have no tab stops and their highlight ends
--- with their text.
---@param text string
---@param tabstop integer
---@return table[] chunks
local function removed_line_chunks(text, tabstop)
  local row, pieces = '', vim.split(text:gsub('%z', '^@'), '\t')
  for index, piece in ipairs(pieces) do
    row = row .. vim.fn.strtrans(piece)
    if index < #pieces then
      row = row .. (' '):rep(tabstop - vim.api.nvim_strwidth(row) % tabstop)
    end
  end
  local indent, content = row:match('^( *)(.*)$')
  return {
    { indent, 'KeelRemoved' },
    { content, { 'KeelRemoved', '@markup.strikethrough' } }, -- KeelRemoved may lack a background.
    { (' '):rep(vim.o.columns), 'KeelRemoved' },
  }
end

---@param buf integer
---@param hunk keel.HunkInfo
local function draw(buf, hunk)
  local length = vim.api.nvim_buf_line_count(buf)
  local row = math.min(hunk.line, length - 1)
  if hunk.count > 0 then
    vim.api.nvim_buf_set_extmark(buf, namespace, row, 0, {
      end_row = hunk.line + hunk.count,
      strict = false,
      hl_group = 'KeelAdded',
      hl_eol = true,
      priority = 10, -- Below syntax highlighting.
    })
  end
  if #hunk.old > 0 then
    vim.api.nvim_buf_set_extmark(buf, namespace, row, 0, {
      virt_lines_above = hunk.line < length,
      virt_lines = vim.tbl_map(function(text)
        return removed_line_chunks(text, vim.bo[buf].tabstop)
      end, hunk.old),
    })
  end
end

--- Scrolls to show virtual lines above the first line, which Neovim does not do by itself.
---@param win integer
local function reveal_lines_above_top(win)
  vim.api.nvim_win_call(win, function()
    if vim.fn.line('w0') == 1 then
      local above = vim.api.nvim_win_text_height(win, { end_row = 0 }).fill
      local space = vim.fn.winheight(0) - vim.fn.line('.') - vim.o.scrolloff
      vim.fn.winrestview({ topfill = math.max(0, math.min(above, space)) })
    end
  end)
end

--- Returns the file's buffer, reloaded if need be, unless it lacks the text that the hunks are in.
---@param file keel.FileChanges
---@return integer?
local function current_buffer(file)
  if vim.fn.bufloaded(vim.uri_to_fname(file.uri)) == 1 then
    local buf, edits = vim.uri_to_bufnr(file.uri), require('keel.edits')
    return (edits.reload(buf) or not edits.is_outdated(buf)) and buf or nil
  end
end

---@param files keel.FileChanges[]
function M.show(files)
  for buf in pairs(tracked_buffers) do
    if vim.api.nvim_buf_is_loaded(buf) then
      vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
    else
      tracked_buffers[buf] = nil
    end
  end
  for _, file in ipairs(files) do
    local buf = current_buffer(file)
    if buf then
      tracked_buffers[buf] = true
      for _, hunk in ipairs(file.hunks) do
        draw(buf, hunk)
      end
      if file.hunks[1] and file.hunks[1].line == 0 then
        vim.iter(vim.fn.win_findbuf(buf)):each(reveal_lines_above_top)
      end
    end
  end
end

--- Fetches the hunks and redraws them, if a server is running and has sent a status.
function M.refresh()
  last_request_id = last_request_id + 1
  local request_id = last_request_id
  if server.ready_client() and require('keel.status').current() then
    server.execute('keel.changes', {}, function(files)
      if request_id == last_request_id then
        M.show(files)
        M.update_quickfix(files)
        require('keel.codelens').on_text_changed(vim.api.nvim_get_current_buf())
      end
    end)
  end
end

--- Refreshes once after a burst of keystrokes or opened buffers.
function M.refresh_soon()
  last_request_id = last_request_id + 1
  local request_id = last_request_id
  async.defer(function()
    if request_id == last_request_id then
      M.refresh()
    end
  end, DEBOUNCE_MS)
end

--- Extmarks move with the text, but only the server can tell how typing has changed a hunk.
---@param buf integer
function M.on_text_changed(buf)
  if tracked_buffers[buf] then
    M.refresh_soon()
  end
end

---@class keel.HunkLocation
---@field path string
---@field line integer 1-based.
---@field text string The text of that line.
---@field file keel.FileChanges
---@field hunk keel.HunkInfo

---@param a { path: string, line: integer }
---@param b { path: string, line: integer }
---@return boolean
local function is_before(a, b)
  return a.path < b.path or a.path == b.path and a.line < b.line
end

---@param files keel.FileChanges[]
---@return keel.HunkLocation[]
local function sorted_locations(files)
  local locations = {}
  for _, file in ipairs(files) do
    local path = vim.uri_to_fname(file.uri)
    -- A deletion at the end of the file is shown on the last line.
    local buf = current_buffer(file)
    local length = buf and vim.api.nvim_buf_line_count(buf) or math.huge
    local saved_lines = {}
    local has_lines = file.kind == 'changed' and not file.opaque
    if not buf and has_lines and vim.fn.filereadable(path) == 1 then
      saved_lines = vim.fn.readfile(path, '', file.hunks[#file.hunks].line + 1)
    end
    for _, hunk in ipairs(file.hunks) do
      local line = math.min(hunk.line + 1, length)
      local text = buf and vim.fn.getbufoneline(buf, line) or saved_lines[line] or ''
      table.insert(locations, { path = path, line = line, text = text, file = file, hunk = hunk })
    end
  end
  table.sort(locations, is_before)
  return locations
end

---@param pick fun(locations: keel.HunkLocation[], cursor: { path: string, line: integer }): integer
local function jump(pick)
  server.execute('keel.changes', {}, function(files)
    local locations = vim.tbl_filter(function(location)
      return not location.file.opaque
    end, sorted_locations(files))
    if #locations == 0 then
      return M.open_quickfix() -- It lists what has no lines to go to.
    end
    local path = server.is_file(0) and vim.api.nvim_buf_get_name(0) or ''
    local index = pick(locations, { path = path, line = vim.fn.line('.') })
    require('keel.documents').show(locations[index].file.uri, true, locations[index].line)
    M.show(files)
    vim.notify(('Hunk %d of %d'):format(index, #locations))
  end)
end

function M.next()
  jump(function(locations, cursor)
    return vim.iter(ipairs(locations)):find(function(_, location)
      return is_before(cursor, location)
    end) or 1
  end)
end

function M.previous()
  jump(function(locations, cursor)
    local earlier = vim.tbl_filter(function(location)
      return is_before(location, cursor)
    end, locations)
    return #earlier > 0 and #earlier or #locations
  end)
end

---@param location keel.HunkLocation
---@return vim.quickfix.entry
local function quickfix_entry(location)
  local hunk, kind = location.hunk, location.file.kind
  local buf = vim.uri_to_bufnr(location.file.uri)
  local first_line = hunk.count == 0 and hunk.old[1] or location.text
  local summary = kind == 'changed' and vim.trim(first_line) or ('(%s)'):format(kind)
  local text = ('+%d -%d  %s'):format(hunk.count, #hunk.old, summary)
  if hunk.note then
    text = ('(%s, %s)'):format(kind, hunk.note)
  end
  return {
    bufnr = buf,
    -- A link shares its target's buffer, and a folder's buffer may have another name.
    module = location.file.opaque and location.file.name or nil,
    lnum = location.line,
    text = text,
    user_data = { uri = location.file.uri, hunk = hunk.id },
  }
end

--- Returns the hunk under the cursor, if the current window shows Keel's quickfix list.
---@return { uri: string, hunk: integer }?
function M.quickfix_entry_at_cursor()
  if vim.fn.win_gettype() == 'quickfix' and vim.fn.getqflist({ id = 0 }).id == quickfix_id then
    return (vim.fn.getqflist()[vim.fn.line('.')] or {}).user_data
  end
end

function M.open_quickfix()
  server.execute('keel.changes', {}, function(files)
    local entries = vim.tbl_map(quickfix_entry, sorted_locations(files))
    if #entries == 0 then
      return vim.notify(NO_CHANGES)
    end
    local is_current = vim.fn.getqflist({ id = 0 }).id == quickfix_id
    vim.fn.setqflist({}, is_current and 'r' or ' ', { title = QUICKFIX_TITLE, items = entries })
    quickfix_id = vim.fn.getqflist({ id = 0 }).id
    vim.cmd('botright copen ' .. math.min(#entries, 10))
  end)
end

--- Updates the quickfix list, so that kept and reverted hunks disappear from it.
---@param files keel.FileChanges[]
function M.update_quickfix(files)
  local list = quickfix_id and vim.fn.getqflist({ id = quickfix_id, idx = 0 })
  if list and list.id == quickfix_id then
    local entries = vim.tbl_map(quickfix_entry, sorted_locations(files))
    local index = math.max(1, math.min(list.idx, #entries))
    vim.fn.setqflist({}, 'r', { id = quickfix_id, items = entries, idx = index })
  end
end

return M

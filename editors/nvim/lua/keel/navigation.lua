-- Going through the pending hunks of all files: one by one, or in the quickfix list.
local server = require('keel.server')

local M = {}

---@class keel.Stop
---@field path string
---@field line integer From 1.
---@field file keel.ChangedFile
---@field hunk keel.Hunk

local NOTHING = 'Keel has no changes to review.'
local TITLE = 'Keel: changes to review'

--- The quickfix list that follows the hunks.
---@type integer?
local list_id

---@param a { path: string, line: integer }
---@param b { path: string, line: integer }
---@return boolean
local function is_before(a, b)
  return a.path < b.path or a.path == b.path and a.line < b.line
end

---@param files keel.ChangedFile[]
---@return keel.Stop[]
local function stops_in(files)
  local stops = {}
  for _, file in ipairs(files) do
    local path = vim.uri_to_fname(file.uri)
    -- Lines that were removed from the end are shown at the last one.
    local length = vim.fn.bufloaded(path) == 1
        and vim.api.nvim_buf_line_count(vim.uri_to_bufnr(file.uri))
      or math.huge
    for _, hunk in ipairs(file.hunks) do
      local line = math.min(hunk.line + 1, length)
      table.insert(stops, { path = path, line = line, file = file, hunk = hunk })
    end
  end
  table.sort(stops, is_before)
  return stops
end

---@param pick fun(stops: keel.Stop[], cursor: { path: string, line: integer }): integer
local function jump(pick)
  server.execute('keel.changes', {}, function(files)
    local stops = stops_in(files)
    if #stops == 0 then
      return vim.notify(NOTHING)
    end
    local path = server.is_file(0) and vim.api.nvim_buf_get_name(0) or ''
    local index = pick(stops, { path = path, line = vim.fn.line('.') })
    require('keel.pages').show(stops[index].file.uri, true, stops[index].line)
    require('keel.hunks').show(files)
    vim.notify(('Hunk %d of %d'):format(index, #stops))
  end)
end

function M.next()
  jump(function(stops, cursor)
    return vim.iter(ipairs(stops)):find(function(_, stop)
      return is_before(cursor, stop)
    end) or 1
  end)
end

function M.previous()
  jump(function(stops, cursor)
    local earlier = vim.tbl_filter(function(stop)
      return is_before(stop, cursor)
    end, stops)
    return #earlier > 0 and #earlier or #stops
  end)
end

---@param stop keel.Stop
---@return vim.quickfix.entry
local function as_entry(stop)
  local hunk, kind = stop.hunk, stop.file.kind
  local buf = vim.uri_to_bufnr(stop.file.uri)
  local first = hunk.count == 0 and hunk.old[1] or vim.fn.getbufoneline(buf, stop.line)
  local words = kind == 'changed' and vim.trim(first) or ('(%s)'):format(kind)
  local text = ('+%d -%d  %s'):format(hunk.count, #hunk.old, words)
  return { bufnr = buf, lnum = stop.line, text = text }
end

function M.list()
  server.execute('keel.changes', {}, function(files)
    local entries = vim.tbl_map(as_entry, stops_in(files))
    if #entries == 0 then
      return vim.notify(NOTHING)
    end
    local is_current = vim.fn.getqflist({ id = 0 }).id == list_id
    vim.fn.setqflist({}, is_current and 'r' or ' ', { title = TITLE, items = entries })
    list_id = vim.fn.getqflist({ id = 0 }).id
    vim.cmd('botright copen ' .. math.min(#entries, 10))
  end)
end

--- A hunk that is kept or reverted leaves the list.
---@param files keel.ChangedFile[]
function M.update_list(files)
  local list = list_id and vim.fn.getqflist({ id = list_id, idx = 0 })
  if list and list.id == list_id then
    local entries = vim.tbl_map(as_entry, stops_in(files))
    local index = math.max(1, math.min(list.idx, #entries))
    vim.fn.setqflist({}, 'r', { id = list_id, items = entries, idx = index })
  end
end

return M

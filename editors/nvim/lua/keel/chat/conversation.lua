-- Mirrors the current session's chat items from the server, and tracks which are expanded.
local chat_buffer = require('keel.chat.buffer')
local footer = require('keel.chat.footer')
local items = require('keel.chat.items')
local rows = require('keel.chat.rows')
local server = require('keel.server')

local M = {}

local BLANK_ROW = { text = '' }

--- The entries by the server's index, from `first` up to but not including `length`.
---@type table<integer, keel.ChatEntry>
local entries = {}
local first, length = 0, 0
---@type string?
local session

---@param index integer
local function fetch_detail(index)
  local entry = entries[index]
  if entry.is_expanded and entry.item.detail then
    server.execute('keel.detail', { index = index }, function(detail)
      entry.detail, entry.is_rendered = detail, false
      M.draw()
    end)
  end
end

--- Loads earlier items, and keeps the cursor on the item that was first until now.
local function show_earlier()
  chat_buffer.move_cursor(0, function(row)
    return row.index == first
  end)
  server.execute('keel.chat', { earlier = true })
end

---@param update keel.ChatUpdate
function M.apply(update)
  local previous = update.session == session and entries or {}
  if update.reset then
    entries = {}
  end
  for index = update.length, length - 1 do
    entries[index] = nil
  end
  session, first, length = update.session, update.first, update.length
  for _, change in ipairs(update.changes or {}) do
    local entry, item = previous[change.index], change.item
    if item and entry and vim.deep_equal(item, entry.item) then
      entries[change.index] = entry
    elseif item then
      if entry and entry.is_expanded and entry.item.kind == item.kind then
        entries[change.index] = { item = item, is_expanded = true, detail = entry.detail }
      else
        entries[change.index] = { item = item }
      end
      fetch_detail(change.index)
    else
      entry = entries[change.index]
      entry.item.text, entry.is_rendered = (entry.item.text or '') .. (change.append or ''), false
    end
  end
  M.draw()
  if next(previous) == nil then
    chat_buffer.scroll_to_end()
  end
end

--- Redraws the chat. A hidden chat is skipped, and is drawn when it opens.
function M.draw()
  if not chat_buffer.is_shown() then
    return
  end
  local result = {}
  if first > 0 then
    local label = ('↑ Show earlier (%d more)'):format(first)
    result = rows.set_fields({ rows.line({ label, 'KeelKey' }) }, { on_enter = show_earlier })
  end
  local follows_one_line = false
  for index = first, length - 1 do
    local entry = entries[index]
    if not entry.is_rendered then
      entry.rows, entry.is_rendered = rows.set_fields(items.rows(entry), { index = index }), true
    end
    local is_one_line = items.is_one_line(entry.item)
    if #result > 0 and not (is_one_line and follows_one_line) then
      result[#result + 1] = BLANK_ROW
    end
    for _, row in ipairs(entry.rows) do
      result[#result + 1] = row
    end
    follows_one_line = is_one_line and not entry.is_expanded
  end
  chat_buffer.set_rows(vim.list_extend(result, footer.rows(length == 0)))
end

---@param index? integer
---@return keel.ChatItem?
function M.item(index)
  return entries[index] and entries[index].item
end

--- Expands or collapses an item.
---@param index integer
function M.toggle(index)
  local entry = entries[index]
  chat_buffer.move_cursor(0, function(row)
    return row.index == index
  end)
  entry.is_expanded, entry.is_rendered = not entry.is_expanded, false
  fetch_detail(index)
  M.draw()
end

return M

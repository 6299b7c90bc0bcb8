-- The items of the current session, kept equal to the server's, and which of them are open.
local footer = require('keel.chat.footer')
local items = require('keel.chat.items')
local page = require('keel.chat.page')
local rows = require('keel.chat.rows')
local server = require('keel.server')

local M = {}

---@class keel.ChatUpdate
---@field session? string
---@field reset? boolean
---@field first integer
---@field length integer
---@field changes? { index: integer, item?: keel.Item, append?: string }[]

local GAP = { text = '' }

--- By the server's index, from `first` to before `length`.
---@type table<integer, keel.Entry>
local entries = {}
local first, length = 0, 0
---@type string?
local session

---@param index integer
local function fetch_detail(index)
  local entry = entries[index]
  if entry.is_open and entry.item.detail then
    server.execute('keel.detail', { index = index }, function(detail)
      entry.detail, entry.is_drawn = detail, false
      M.draw()
    end)
  end
end

--- The cursor stays with the item that was the first.
local function show_earlier()
  page.go_to(0, function(row)
    return row.index == first
  end)
  server.execute('keel.chat', { earlier = true })
end

---@param update keel.ChatUpdate
function M.apply(update)
  local before = update.session == session and entries or {}
  if update.reset then
    entries = {}
  end
  for index = update.length, length - 1 do
    entries[index] = nil
  end
  session, first, length = update.session, update.first, update.length
  for _, change in ipairs(update.changes or {}) do
    local entry, item = before[change.index], change.item
    if item and entry and vim.deep_equal(item, entry.item) then
      entries[change.index] = entry
    elseif item then
      local stays_open = entry and entry.is_open and entry.item.kind == item.kind
      entries[change.index] = stays_open and { item = item, is_open = true, detail = entry.detail }
        or { item = item }
      fetch_detail(change.index)
    else
      entry = entries[change.index]
      entry.item.text, entry.is_drawn = (entry.item.text or '') .. (change.append or ''), false
    end
  end
  M.draw()
  if next(before) == nil then
    page.follow()
  end
end

--- A hidden chat costs nothing: it is drawn when it opens.
function M.draw()
  if not page.is_shown() then
    return
  end
  local all = {}
  if first > 0 then
    local label = ('↑ Show earlier (%d more)'):format(first)
    all = rows.with({ rows.line({ label, 'KeelKey' }) }, { press = show_earlier })
  end
  local follows_brief = false
  for index = first, length - 1 do
    local entry = entries[index]
    if not entry.is_drawn then
      entry.rows, entry.is_drawn = rows.with(items.rows(entry), { index = index }), true
    end
    local is_brief = items.is_brief(entry.item)
    if #all > 0 and not (is_brief and follows_brief) then
      all[#all + 1] = GAP
    end
    for _, row in ipairs(entry.rows) do
      all[#all + 1] = row
    end
    follows_brief = is_brief and not entry.is_open
  end
  page.show(vim.list_extend(all, footer.rows(length == 0)))
end

---@param index? integer
---@return keel.Item?
function M.item(index)
  return entries[index] and entries[index].item
end

--- Opens an item in place, or closes it.
---@param index integer
function M.toggle(index)
  local entry = entries[index]
  page.go_to(0, function(row)
    return row.index == index
  end)
  entry.is_open, entry.is_drawn = not entry.is_open, false
  fetch_detail(index)
  M.draw()
end

return M

-- How each kind of item looks.
local markdown = require('keel.chat.markdown')
local rows = require('keel.chat.rows')

local M = {}

--- See `keel/chat` in docs/protocol.md.
---@class keel.Item
---@field kind string
---@field text? string
---@field labels? string[]
---@field status? string
---@field position? integer
---@field pinned? boolean
---@field detail? boolean
---@field link? string
---@field cut? boolean
---@field added? integer
---@field removed? integer

---@class keel.Entry
---@field item keel.Item
---@field is_open? boolean
---@field detail? { text: string, language: string }
---@field rows? keel.Row[]
---@field is_drawn? boolean Whether `rows` is up to date.

local CALL_SIGNS = {
  waiting = { '○ ', 'KeelMuted' },
  running = { '● ', 'KeelWorking' },
  done = { '✓ ', 'KeelDone' },
  failed = { '✗ ', 'KeelFailure' },
  refused = { '✗ ', 'KeelWarning' },
  held = { '‖ ', 'KeelWarning' },
  cancelled = { '✗ ', 'KeelMuted' },
}
local TODO_LOOKS = {
  pending = { '[ ] ', 'KeelMuted' },
  in_progress = { '[>] ', 'KeelWorking' },
  completed = { '[x] ', 'KeelDone', 'KeelMuted' },
  cancelled = { '[-] ', 'KeelMuted', 'KeelMuted' },
}
local NOTHING = { '' }

---@param item keel.Item
---@return { [1]: string, [2]: string? }
local function labels(item)
  local text = table.concat(item.labels or {}, ', ')
  return { text ~= '' and '  ' .. text or '', 'KeelMuted' }
end

---@param entry keel.Entry
---@return { [1]: string, [2]: string? }
local function arrow(entry)
  return M.can_open(entry.item) and { entry.is_open and ' ▾' or ' ▸', 'KeelMuted' } or NOTHING
end

---@param entry keel.Entry
---@return keel.Row[]
local function detail(entry)
  local found = entry.is_open and entry.detail
  if not found then
    return {}
  elseif found.language == 'markdown' then
    return rows.with(markdown.rows(found.text), { bar = 'KeelMuted' })
  end
  local body = found.language == 'diff' and rows.diff(found.text) or rows.plain(found.text)
  return rows.with(body, { shaded = true })
end

---@param title string
---@return fun(entry: keel.Entry, text: string): keel.Row[]
local function folded(title)
  return function(entry, text)
    local body = entry.is_open and markdown.rows(text, entry.rows) or {}
    local head = rows.line({ '· ' .. title, 'KeelMuted' }, labels(entry.item), arrow(entry))
    return vim.list_extend({ head }, rows.with(body, { bar = 'KeelMuted' }))
  end
end

---@param sign string
---@param group string
---@return fun(entry: keel.Entry, text: string): keel.Row[]
local function marked(sign, group)
  return function(entry, text)
    return { rows.line({ sign .. text, group }, labels(entry.item), arrow(entry)) }
  end
end

---@param sign string
---@param group string
---@return fun(entry: keel.Entry, text: string): keel.Row[]
local function trouble(sign, group)
  return function(entry, text)
    local cause = table.concat(entry.item.labels or {}, '\n')
    local all = rows.plain(sign .. text, group)
    return cause == '' and all or vim.list_extend(all, rows.plain(cause, 'KeelMuted'))
  end
end

---@type table<string, fun(entry: keel.Entry, text: string): keel.Row[]>
local KINDS = {
  prompt = function(entry, text)
    local all = rows.plain(text, 'KeelPrompt')
    for _, label in ipairs(entry.item.labels or {}) do
      table.insert(all, rows.line({ '+ ' .. label, 'KeelMuted' }))
    end
    if entry.item.status == 'steering' then
      table.insert(all, rows.line({ 'joined the running turn', 'KeelMuted' }))
    end
    if entry.item.pinned then
      table.insert(all, rows.line({ 'pinned', 'KeelMuted' }))
    end
    return rows.with(all, { bar = 'KeelPromptBar' })
  end,
  text = function(entry, text)
    return markdown.rows(text, entry.rows)
  end,
  call = function(entry, text)
    local item = entry.item
    local tool, subject = text:match('^(%S*)(.*)$')
    local is_plain = item.status == 'done' or item.status == 'running'
    return {
      rows.line(
        CALL_SIGNS[item.status] or CALL_SIGNS.running,
        { tool, 'KeelTool' },
        { subject },
        (item.added or 0) > 0 and { ' +' .. item.added, 'KeelPlus' } or NOTHING,
        (item.removed or 0) > 0 and { ' -' .. item.removed, 'KeelMinus' } or NOTHING,
        item.status and not is_plain and { '  ' .. item.status, 'KeelMuted' } or NOTHING,
        labels(item),
        item.cut and { '  cut', 'KeelMuted' } or NOTHING,
        arrow(entry)
      ),
    }
  end,
  todo = function(entry, text)
    return { M.todo(text, entry.item.status) }
  end,
  reasoning = folded('Reasoning'),
  summary = folded('Summary of the messages above'),
  mark = marked('◆ ', 'KeelMark'),
  task = marked('↳ ', 'KeelTool'),
  warning = trouble('! ', 'KeelWarning'),
  failure = trouble('✗ ', 'KeelFailure'),
}

---@param entry keel.Entry
---@return keel.Row[]
function M.rows(entry)
  local look = KINDS[entry.item.kind] or KINDS.text
  return vim.list_extend(look(entry, entry.item.text or ''), detail(entry))
end

---@param text string
---@param status? string
---@return keel.Row
function M.todo(text, status)
  local look = TODO_LOOKS[status] or TODO_LOOKS.pending
  return rows.line({ '  ' }, { look[1], look[2] }, { text, look[3] })
end

---@param item keel.Item
---@return boolean
function M.can_open(item)
  return item.detail == true or item.kind == 'reasoning' or item.kind == 'summary'
end

--- Whether it is one line, and so stands close to others that are.
---@param item keel.Item
---@return boolean
function M.is_brief(item)
  return not vim.list_contains({ 'prompt', 'text', 'warning', 'failure' }, item.kind)
end

return M

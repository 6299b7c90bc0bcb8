-- Renders each kind of chat item as rows.
local markdown = require('keel.chat.markdown')
local rows = require('keel.chat.rows')

local M = {}

--- A chat item with its display state.
---@class keel.ChatEntry
---@field item keel.ChatItem
---@field is_expanded? boolean
---@field detail? keel.ItemDetail
---@field rows? keel.Row[]
---@field is_rendered? boolean Whether `rows` is up to date.

local CALL_ICONS = {
  waiting = { '○ ', 'KeelMuted' },
  running = { '● ', 'KeelWorking' },
  done = { '✓ ', 'KeelDone' },
  failed = { '✗ ', 'KeelFailure' },
  refused = { '✗ ', 'KeelWarning' },
  held = { '‖ ', 'KeelWarning' },
  cancelled = { '✗ ', 'KeelMuted' },
}
local TODO_STYLES = {
  pending = { '[ ] ', 'KeelMuted' },
  in_progress = { '[>] ', 'KeelWorking' },
  completed = { '[x] ', 'KeelDone', 'KeelMuted' },
  cancelled = { '[-] ', 'KeelMuted', 'KeelMuted' },
}
local EMPTY = { '' }

---@param item keel.ChatItem
---@return { [1]: string, [2]: string? }
local function labels(item)
  local text = table.concat(item.labels or {}, ', ')
  return { text ~= '' and '  ' .. text or '', 'KeelMuted' }
end

---@param entry keel.ChatEntry
---@return { [1]: string, [2]: string? }
local function arrow(entry)
  return M.can_expand(entry.item) and { entry.is_expanded and ' ▾' or ' ▸', 'KeelMuted' } or EMPTY
end

---@param entry keel.ChatEntry
---@return keel.Row[]
local function detail_rows(entry)
  local detail = entry.is_expanded and entry.detail
  if not detail then
    return {}
  elseif detail.language == 'markdown' then
    return rows.set_fields(markdown.rows(detail.text), { bar = 'KeelMuted' })
  end
  local body = detail.language == 'diff' and rows.diff(detail.text) or rows.plain(detail.text)
  return rows.set_fields(body, { shaded = true })
end

---@param title string
---@return fun(entry: keel.ChatEntry, text: string): keel.Row[]
local function collapsible(title)
  return function(entry, text)
    local body = entry.is_expanded and markdown.rows(text, entry.rows) or {}
    local heading = rows.line({ '· ' .. title, 'KeelMuted' }, labels(entry.item), arrow(entry))
    return vim.list_extend({ heading }, rows.set_fields(body, { bar = 'KeelMuted' }))
  end
end

---@param icon string
---@param group string
---@return fun(entry: keel.ChatEntry, text: string): keel.Row[]
local function one_line(icon, group)
  return function(entry, text)
    return { rows.line({ icon .. text, group }, labels(entry.item), arrow(entry)) }
  end
end

---@param icon string
---@param group string
---@return fun(entry: keel.ChatEntry, text: string): keel.Row[]
local function message(icon, group)
  return function(entry, text)
    local cause = table.concat(entry.item.labels or {}, '\n')
    local result = rows.plain(icon .. text, group)
    return cause == '' and result or vim.list_extend(result, rows.plain(cause, 'KeelMuted'))
  end
end

---@type table<string, fun(entry: keel.ChatEntry, text: string): keel.Row[]>
local RENDERERS = {
  prompt = function(entry, text)
    local result = rows.plain(text, 'KeelPrompt')
    for _, label in ipairs(entry.item.labels or {}) do
      table.insert(result, rows.line({ '+ ' .. label, 'KeelMuted' }))
    end
    if entry.item.status == 'steering' then
      table.insert(result, rows.line({ 'joined the running turn', 'KeelMuted' }))
    end
    if entry.item.pinned then
      table.insert(result, rows.line({ 'pinned', 'KeelMuted' }))
    end
    return rows.set_fields(result, { bar = 'KeelPromptBar' })
  end,
  text = function(entry, text)
    return markdown.rows(text, entry.rows)
  end,
  call = function(entry, text)
    local item = entry.item
    local tool, subject = text:match('^(%S*)(.*)$')
    local is_status_obvious = item.status == 'done' or item.status == 'running' or item.exitCode
    local changed = item.changed and '  changed ' .. table.concat(item.changed, ', ')
    return {
      rows.line(
        CALL_ICONS[item.status] or CALL_ICONS.running,
        { tool, 'KeelTool' },
        { subject },
        (item.added or 0) > 0 and { ' +' .. item.added, 'KeelPlus' } or EMPTY,
        (item.removed or 0) > 0 and { ' -' .. item.removed, 'KeelMinus' } or EMPTY,
        item.status and not is_status_obvious and { '  ' .. item.status, 'KeelMuted' } or EMPTY,
        item.exitCode and { ('  exit %d'):format(item.exitCode), 'KeelFailure' } or labels(item),
        item.outsideSandbox and { '  outside the sandbox', 'KeelWarning' } or EMPTY,
        item.cut and { '  truncated', 'KeelMuted' } or EMPTY,
        arrow(entry)
      ),
      changed and rows.line({ changed, 'KeelMuted' }) or nil,
    }
  end,
  todo = function(entry, text)
    return { M.todo(text, entry.item.status) }
  end,
  reasoning = collapsible('Reasoning'),
  summary = collapsible('Summary of the messages above'),
  mark = one_line('◆ ', 'KeelMark'),
  task = one_line('↳ ', 'KeelTool'),
  warning = message('! ', 'KeelWarning'),
  failure = message('✗ ', 'KeelFailure'),
}

---@param entry keel.ChatEntry
---@return keel.Row[]
function M.rows(entry)
  local render = RENDERERS[entry.item.kind] or RENDERERS.text
  return vim.list_extend(render(entry, entry.item.text or ''), detail_rows(entry))
end

---@param text string
---@param status? string
---@return keel.Row
function M.todo(text, status)
  local style = TODO_STYLES[status] or TODO_STYLES.pending
  return rows.line({ '  ' }, { style[1], style[2] }, { text, style[3] })
end

---@param item keel.ChatItem
---@return boolean
function M.can_expand(item)
  return item.detail == true or item.kind == 'reasoning' or item.kind == 'summary'
end

--- Returns true for kinds that take one line. No blank row is put between two of those.
---@param item keel.ChatItem
---@return boolean
function M.is_one_line(item)
  return not vim.list_contains({ 'prompt', 'text', 'warning', 'failure' }, item.kind)
end

return M

-- An inline edit: a code action's short session, marked in the buffer while it runs.
local later = require('keel.later')
local server = require('keel.server')

local M = {}

---@class keel.Action
---@field action string
---@field uri string
---@field range? lsp.Range
---@field diagnostics? lsp.Diagnostic[]
---@field text? string
---@field session? string The session to refine.

local FRAMES = { '⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏' }
local FRAME_MILLISECONDS = 100
--- The status that counts a new session can come a little after the answer that names it.
local STATUS_MILLISECONDS = 500
local ONLY_ANSWERS = { explain = true, ask = true }

local namespace = vim.api.nvim_create_namespace('keel.inline')

--- The last action that could change a file, and a mark that follows its lines.
---@type { session: string, uri: string, buf: integer, mark: integer }?
local last

---@param buf integer
---@param mark integer
---@return integer? first
---@return integer? last Both from 0.
local function rows_of(buf, mark)
  local found = vim.api.nvim_buf_is_loaded(buf)
      and vim.api.nvim_buf_get_extmark_by_id(buf, namespace, mark, { details = true })
    or {}
  return found[1], found[3] and math.max(found[1], found[3].end_row)
end

---@param buf integer
---@param range? lsp.Range
---@return integer mark
local function mark_lines(buf, range)
  local first, stop = range and range.start.line or 0, range and range['end']
  local row = stop and math.max(first, stop.line - (stop.character == 0 and 1 or 0)) or first
  local options = { end_row = row, right_gravity = false, strict = false }
  return vim.api.nvim_buf_set_extmark(buf, namespace, first, 0, options)
end

--- Draws a spinner and signs until `is_running` says no.
---@param buf integer
---@param mark integer
---@param words string
---@param is_running fun(): boolean
local function spin(buf, mark, words, is_running)
  local first, row = rows_of(buf, mark)
  if not first then
    return
  elseif not is_running() then
    return vim.api.nvim_buf_del_extmark(buf, namespace, mark)
  end
  local frame = FRAMES[math.floor(vim.uv.now() / FRAME_MILLISECONDS) % #FRAMES + 1]
  vim.api.nvim_buf_set_extmark(buf, namespace, first, 0, {
    id = mark,
    end_row = row,
    strict = false,
    sign_text = '┃',
    sign_hl_group = 'KeelWorking',
    virt_text = { { (' %s Keel: %s'):format(frame, words), 'KeelWorking' } },
  })
  later.defer(function()
    spin(buf, mark, words, is_running)
  end, FRAME_MILLISECONDS)
end

---@param action keel.Action
function M.run(action)
  if not server.ensure() then
    return
  end
  local buf, has_failed, answered = vim.uri_to_bufnr(action.uri), false, math.huge
  ---@type string?
  local session
  local words = (action.text or action.action):gsub('%s+', ' ')
  spin(buf, mark_lines(buf, action.range), words, function()
    local status = require('keel.status').current()
    local is_counted = status ~= nil and vim.list_contains(status.others or {}, session)
    return not has_failed and (is_counted or vim.uv.now() < answered + STATUS_MILLISECONDS)
  end)
  local mark = not ONLY_ANSWERS[action.action] and mark_lines(buf, action.range)
  server.execute('keel.action', action, function(result)
    answered, session = vim.uv.now(), result.session
    if mark then
      if last and vim.api.nvim_buf_is_loaded(last.buf) then
        vim.api.nvim_buf_del_extmark(last.buf, namespace, last.mark)
      end
      last = { session = result.session, uri = action.uri, buf = buf, mark = mark }
    end
  end, function()
    has_failed = true
  end)
end

--- Goes on with the last inline edit, in its session.
---@param call keel.Call
function M.refine(call)
  local earlier = last
  if not earlier then
    return vim.notify('There is nothing to refine. Begin with :Keel edit.', vim.log.levels.WARN)
  end
  require('keel.ask').words(call.text, { prompt = 'Keel, refine this: ' }, function(text)
    local first, row = rows_of(earlier.buf, earlier.mark)
    local moved = first and require('keel.actions').lines(first + 1, row + 1)
    M.run({
      action = 'edit',
      session = earlier.session,
      uri = call.range and call.uri or earlier.uri,
      range = call.range or moved,
      text = text,
    })
  end)
end

return M

-- Prompts and attachments that come from the command line. They all lead to the chat.
local server = require('keel.server')

local M = {}

M.ATTACHMENTS = { 'selection', 'diagnostics', 'diff', 'image' }

---@class keel.Manner
---@field agent? string
---@field delivery? string

function M.toggle_chat()
  if server.ensure() then
    require('keel.chat').toggle()
  end
end

---@param range? lsp.Range
---@return { line1?: integer, line2?: integer }
local function lines_of(range)
  return range and { line1 = range.start.line + 1, line2 = range['end'].line } or {}
end

---@param call keel.Call
---@param how keel.Manner
local function send(call, how)
  local prompt = vim.tbl_extend('force', call, how)
  if call.range then
    prompt.diagnostics = require('keel.actions').diagnostics(call.uri, call.range)
  end
  server.execute('keel.prompt', prompt, require('keel.chat').show)
end

--- Without text it goes to the chat's input, with the range attached.
---@param call keel.Call
function M.prompt(call)
  if call.text ~= '' then
    return send(call, {})
  elseif not server.ensure() then
    return
  elseif call.range then
    require('keel.chat').attach('selection', lines_of(call.range))
  elseif call.session then
    server.execute('keel.openSession', { session = call.session })
  end
  require('keel.chat').write()
end

---@param how keel.Manner
---@return fun(call: keel.Call)
function M.sending(how)
  return function(call)
    local label = ('Keel (%s): '):format(how.agent or how.delivery)
    require('keel.ask').words(call.text, { prompt = label }, function(text)
      send(vim.tbl_extend('force', call, { text = text }), how)
    end)
  end
end

---@param call keel.Call
function M.attach(call)
  local kind, path = call.text:match('^(%S*)%s*(.-)%s*$')
  kind = kind == '' and 'selection' or kind
  if not vim.list_contains(M.ATTACHMENTS, kind) or (kind == 'image') ~= (path ~= '') then
    return vim.notify('Say selection, diagnostics, diff, or image PATH.', vim.log.levels.ERROR)
  end
  local options = lines_of(call.range) --[[@as table]]
  options.path = path
  if server.ensure() then
    require('keel.chat').attach(kind, options)
  end
end

return M

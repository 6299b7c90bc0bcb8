-- Subcommands that send, stop and retry prompts, add attachments and show the chat.
local server = require('keel.server')

local M = {}

M.ATTACHMENTS = { 'selection', 'diagnostics', 'diff', 'image' }

---@class keel.PromptOptions
---@field agent? string
---@field delivery? string

function M.toggle_chat()
  if server.ensure_started() then
    require('keel.chat').toggle()
  end
end

---@param range? lsp.Range
---@return { line1?: integer, line2?: integer }
local function line_numbers(range)
  return range and { line1 = range.start.line + 1, line2 = range['end'].line } or {}
end

---@param args keel.CommandArgs
---@param options keel.PromptOptions
local function send(args, options)
  local prompt = vim.tbl_extend('force', args, options)
  if args.range then
    prompt.diagnostics = require('keel.actions').diagnostics(args.uri, args.range)
  end
  server.execute('keel.prompt', prompt, require('keel.chat').show)
end

--- Sends the text as a prompt. Without text, it focuses the chat's input and attaches the range.
---@param args keel.CommandArgs
function M.prompt(args)
  if args.text ~= '' then
    return send(args, {})
  elseif not server.ensure_started() then
    return
  elseif args.range then
    require('keel.chat').attach('selection', line_numbers(args.range))
  elseif args.session then
    server.execute('keel.openSession', { session = args.session })
  end
  require('keel.chat').start_typing()
end

---@param options keel.PromptOptions
---@return fun(args: keel.CommandArgs)
function M.subcommand(options)
  return function(args)
    local label = ('Keel (%s): '):format(options.agent or options.delivery)
    require('keel.ui').text_or_input(args.text, { prompt = label }, function(text)
      send(vim.tbl_extend('force', args, { text = text }), options)
    end)
  end
end

--- Stops the session that the cursor is in: the chat's, a transcript's or an inline edit's.
--- Elsewhere the server stops the current session, or if that is idle, all inline edits.
---@param args keel.CommandArgs
function M.cancel(args)
  local chat = require('keel.chat')
  if vim.bo.filetype == 'keelchat' or vim.bo.filetype == 'keelinput' then
    return chat.stop()
  end
  local session = args.session or require('keel.actions').session_at_cursor()
  server.execute('keel.cancel', { session = session }, chat.on_cancelled)
end

---@param args keel.CommandArgs
function M.retry(args)
  local chat = require('keel.chat')
  server.execute('keel.retry', { session = args.session or chat.session() }, function()
    if not args.session then -- A transcript window already shows the turn.
      chat.show()
    end
  end)
end

---@param args keel.CommandArgs
function M.attach(args)
  local kind, path = args.text:match('^(%S*)%s*(.-)%s*$')
  kind = kind == '' and 'selection' or kind
  if not vim.list_contains(M.ATTACHMENTS, kind) or (kind == 'image') ~= (path ~= '') then
    local usage = 'Usage: :Keel attach [selection|diagnostics|diff|image PATH]'
    return vim.notify(usage, vim.log.levels.ERROR)
  end
  local options = line_numbers(args.range) --[[@as table]]
  options.path = path
  if server.ensure_started() then
    require('keel.chat').attach(kind, options)
  end
end

return M

-- `:Keel` and its subcommands.
local pages = require('keel.pages')
local review = require('keel.review')
local server = require('keel.server')

local M = {}

---@class keel.Call
---@field text string What follows the subcommand.
---@field uri? string The current file.
---@field session? string That of the transcript in the current window.
---@field range? lsp.Range

---@param how { agent?: string, delivery?: string }
---@return fun(call: keel.Call)
local function prompting(how)
  local manner = how.agent or how.delivery
  return function(call)
    local function send(text)
      if not (text and text:match('%S')) then
        return
      end
      review.taken_back = nil
      local prompt = vim.tbl_extend('force', call, how, { text = text })
      if call.range then
        prompt.diagnostics = require('keel.actions').diagnostics(call.uri, call.range)
      end
      server.execute('keel.prompt', prompt, function(result)
        pages.show(result.transcript, false)
      end)
    end
    if call.text ~= '' then
      send(call.text)
    else
      local label = manner and ('Keel (%s): '):format(manner) or 'Keel: '
      vim.ui.input({ prompt = label, default = review.taken_back }, send)
    end
  end
end

---@param command string
---@return fun(call: keel.Call)
local function sending(command)
  return function(call)
    server.execute(command, { session = call.session, uri = call.uri })
  end
end

---@param request boolean Whether to show the request's JSON, rather than the report on it.
---@return fun(call: keel.Call)
local function inspecting(request)
  return function(call)
    if not call.text:match('^%d*%s*$') then
      return vim.notify('Give the number of a step, or nothing for the next.', vim.log.levels.ERROR)
    end
    server.execute('keel.showContext', {
      session = call.session,
      uri = call.uri,
      step = tonumber(call.text),
      request = request,
    })
  end
end

---@param pinned boolean
---@return fun(call: keel.Call)
local function pinning(pinned)
  return function(call)
    local line = call.session and vim.api.nvim_win_get_cursor(0)[1] - 1 or nil
    server.execute('keel.pin', { session = call.session, line = line, pinned = pinned }, function()
      local which = line and 'this message' or 'the last prompt'
      vim.notify(('Keel has %s %s.'):format(pinned and 'pinned' or 'unpinned', which))
    end)
  end
end

---@type table<string, fun(call: keel.Call)>
local subcommands = {
  prompt = prompting({}),
  queue = prompting({ delivery = 'queue' }),
  plan = prompting({ agent = 'plan' }),
  build = prompting({ agent = 'build' }),
  cancel = sending('keel.cancel'),
  compact = function(call)
    server.execute('keel.compact', { session = call.session, focus = call.text }, function(result)
      pages.show(result.transcript, false)
    end)
  end,
  pin = pinning(true),
  unpin = pinning(false),
  context = inspecting(false),
  request = inspecting(true),
  trust = sending('keel.trust'),
  transcript = sending('keel.showTranscript'),
  new = function(call)
    server.execute('keel.newSession', { uri = call.uri }, function()
      vim.notify('Keel has begun a new session.')
    end)
  end,
  answer = function(call)
    require('keel.questions').answer(call.text)
  end,
  refuse = function(call)
    require('keel.questions').refuse(call.text)
  end,
  keep = review.keep,
  revert = review.revert,
  undo = review.undo,
  rewind = review.rewind,
  redo = review.redo,
  diff = review.diff,
  changes = function(call)
    server.execute('keel.showChanges', { session = call.session })
  end,
  approvals = require('keel.approvals').choose,
  unasked = require('keel.approvals').switch,
  restart = server.restart,
}

--- The words that may follow a subcommand.
local SECOND_WORDS = {
  keep = { 'hunk', 'file', 'turn' },
  revert = { 'hunk', 'file', 'turn' },
  undo = { 'files', 'conversation' },
  rewind = { 'files', 'conversation' },
  unasked = { 'on', 'off' },
}

---@return string[]
local function names()
  local all = vim.tbl_keys(subcommands)
  table.sort(all)
  return all
end

---@param given vim.api.keyset.create_user_command.command_args
function M.run(given)
  local name, text = given.args:match('^%s*(%S*)%s*(.*)$')
  local subcommand = subcommands[name == '' and 'prompt' or name]
  local buf = vim.api.nvim_get_current_buf()
  local uri = server.is_file(buf) and vim.uri_from_bufnr(buf) or nil
  if not subcommand then
    local known = table.concat(names(), ', ')
    vim.notify((':Keel has no `%s`. It has: %s.'):format(name, known), vim.log.levels.ERROR)
  elseif given.range > 0 and not uri then
    vim.notify('Keel can only attach lines of a file.', vim.log.levels.ERROR)
  else
    local lines = {
      start = { line = given.line1 - 1, character = 0 },
      ['end'] = { line = given.line2, character = 0 },
    }
    local range = given.range > 0 and lines or nil
    subcommand({ text = text, uri = uri, session = pages.session_of(buf), range = range })
  end
end

---@param lead string
---@param line string
---@return string[]
function M.complete(lead, line)
  local is_first_word = line:match('K%a*%s+%S*$') and not line:match('K%a*%s+%S+%s')
  return vim.tbl_filter(function(name)
    return vim.startswith(name, lead)
  end, is_first_word and names() or SECOND_WORDS[line:match('K%a*%s+(%a+)%s+%S*$')] or {})
end

return M

-- `:Keel`: the table of its subcommands, and their completion.
local actions = require('keel.actions')
local approvals = require('keel.approvals')
local context = require('keel.context')
local inline = require('keel.inline')
local models = require('keel.models')
local navigation = require('keel.navigation')
local prompts = require('keel.prompts')
local review = require('keel.review')
local server = require('keel.server')
local sessions = require('keel.sessions')

local M = {}

---@class keel.Call
---@field text string What follows the subcommand.
---@field uri? string The current file.
---@field session? string That of the transcript in the current window.
---@field range? lsp.Range Whole lines.

---@param command string
---@return fun(call: keel.Call)
local function sending(command)
  return function(call)
    server.execute(command, { session = call.session, uri = call.uri })
  end
end

---@type table<string, fun(call: keel.Call)>
local subcommands = {
  prompt = prompts.prompt,
  queue = prompts.sending({ delivery = 'queue' }),
  plan = prompts.sending({ agent = 'plan' }),
  build = prompts.sending({ agent = 'build' }),
  chat = prompts.toggle_chat,
  attach = prompts.attach,
  cancel = sending('keel.cancel'),
  answer = function(call)
    require('keel.questions').answer(call.text)
  end,
  refuse = function(call)
    require('keel.questions').refuse(call.text)
  end,

  edit = actions.on_lines('edit'),
  fix = actions.on_lines('fix'),
  explain = actions.on_lines('explain'),
  document = actions.on_lines('document'),
  test = actions.on_lines('test'),
  refine = inline.refine,

  next = navigation.next,
  previous = navigation.previous,
  review = navigation.list,
  keep = review.keep,
  revert = review.revert,
  undo = review.undo,
  rewind = review.rewind,
  redo = review.redo,
  diff = review.diff,
  changes = function(call)
    server.execute('keel.showChanges', { session = call.session })
  end,

  new = sessions.new,
  resume = sessions.resume,
  sessions = sessions.choose,
  rename = sessions.rename,
  fork = sessions.fork,
  transcript = sending('keel.showTranscript'),

  compact = context.compact,
  pin = context.pinning(true),
  unpin = context.pinning(false),
  context = context.inspecting(false),
  request = context.inspecting(true),
  memory = context.memory,

  model = models.choosing('model'),
  effort = models.choosing('effort'),
  agent = models.choosing('agent'),
  connect = models.connect,

  jobs = require('keel.jobs').choose,
  approvals = approvals.choose,
  unasked = approvals.switch,
  trust = sending('keel.trust'),
  install = require('keel.install').run,
  restart = server.restart,
}

--- The words that may follow a subcommand.
local SECOND_WORDS = {
  attach = prompts.ATTACHMENTS,
  keep = review.SCOPES,
  revert = review.SCOPES,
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
    local advice = 'To send these words, use :Keel prompt. :help :Keel lists the subcommands.'
    vim.notify((':Keel has no `%s`. %s'):format(name, advice), vim.log.levels.ERROR)
  elseif given.range > 0 and not uri then
    vim.notify('Keel can only work on lines of a file.', vim.log.levels.ERROR)
  else
    local range = given.range > 0 and actions.lines(given.line1, given.line2) or nil
    local session = require('keel.pages').session_of(buf)
    subcommand({ text = text, uri = uri, session = session, range = range })
  end
end

---@param lead string
---@param line string Up to the cursor.
---@return string[]
function M.complete(lead, line)
  local words = vim.split(line:match('K%a*%s+(.*)$') or '', '%s+')
  if #words > 2 then
    local is_image = words[1] == 'attach' and words[2] == 'image'
    return is_image and vim.fn.getcompletion(lead, 'file') or {}
  end
  local choices = #words == 1 and names() or SECOND_WORDS[words[1]] or models.values(words[1])
  return vim.tbl_filter(function(name)
    return vim.startswith(name, lead)
  end, choices)
end

return M

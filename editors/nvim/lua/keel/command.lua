-- The `:Keel` command: its subcommands and their completion.
local actions = require('keel.actions')
local approvals = require('keel.approvals')
local context = require('keel.context')
local hunks = require('keel.hunks')
local models = require('keel.models')
local prompts = require('keel.prompts')
local review = require('keel.review')
local server = require('keel.server')
local sessions = require('keel.sessions')

local M = {}

--- What every subcommand receives.
---@class keel.CommandArgs
---@field text string The text after the subcommand's name.
---@field uri? string The current file.
---@field session? string The session whose transcript the current window shows.
---@field range? lsp.Range The command's range, as whole lines.

--- Returns a subcommand that only forwards to a server command.
---@param command string
---@return fun(args: keel.CommandArgs)
local function server_command(command)
  return function(args)
    server.execute(command, { session = args.session, uri = args.uri })
  end
end

---@type table<string, fun(args: keel.CommandArgs)>
local subcommands = {
  prompt = prompts.prompt,
  queue = prompts.subcommand({ delivery = 'queue' }),
  plan = prompts.subcommand({ agent = 'plan' }),
  build = prompts.subcommand({ agent = 'build' }),
  chat = prompts.toggle_chat,
  attach = prompts.attach,
  cancel = prompts.cancel,
  retry = prompts.retry,
  answer = function(args)
    require('keel.questions').answer(args.text)
  end,
  refuse = function(args)
    require('keel.questions').refuse(args.text)
  end,

  edit = actions.subcommand('edit'),
  fix = actions.subcommand('fix'),
  explain = actions.subcommand('explain'),
  document = actions.subcommand('document'),
  test = actions.subcommand('test'),
  refine = actions.refine,

  next = hunks.next,
  previous = hunks.previous,
  review = hunks.open_quickfix,
  keep = review.keep,
  revert = review.revert,
  undo = review.undo,
  rewind = review.rewind,
  redo = review.redo,
  diff = review.diff,
  changes = function(args)
    server.execute('keel.showChanges', { session = args.session })
  end,

  new = sessions.new,
  resume = sessions.resume,
  sessions = sessions.pick,
  rename = sessions.rename,
  fork = sessions.fork,
  transcript = server_command('keel.showTranscript'),

  compact = context.compact,
  pin = context.pin_subcommand(true),
  unpin = context.pin_subcommand(false),
  context = context.show_subcommand(false),
  request = context.show_subcommand(true),
  memory = context.memory,

  model = models.subcommand('model'),
  effort = models.subcommand('effort'),
  agent = models.subcommand('agent'),
  connect = models.connect,

  jobs = require('keel.jobs').pick,
  approvals = approvals.pick,
  unasked = approvals.set_auto_approve,
  trust = server_command('keel.trust'),
  install = require('keel.install').run,
  restart = server.restart,
}

--- The completions for each subcommand's first argument.
local ARGUMENTS = {
  attach = prompts.ATTACHMENTS,
  keep = review.SCOPES,
  revert = review.SCOPES,
  undo = { 'files', 'conversation' },
  rewind = { 'files', 'conversation' },
  unasked = { 'on', 'off' },
}

---@return string[]
local function subcommand_names()
  local names = vim.tbl_keys(subcommands)
  table.sort(names)
  return names
end

---@param command vim.api.keyset.create_user_command.command_args
function M.run(command)
  local name, text = command.args:match('^%s*(%S*)%s*(.*)$')
  local subcommand = subcommands[name == '' and 'prompt' or name]
  local buf = vim.api.nvim_get_current_buf()
  local uri = server.is_file(buf) and vim.uri_from_bufnr(buf) or nil
  if not subcommand then
    local advice = 'To send this text, use :Keel prompt. See :help :Keel for the subcommands.'
    vim.notify((':Keel has no `%s`. %s'):format(name, advice), vim.log.levels.ERROR)
  elseif command.range > 0 and not uri then
    vim.notify('Keel can only work on lines of a file.', vim.log.levels.ERROR)
  else
    local range = command.range > 0 and actions.line_range(command.line1, command.line2) or nil
    local session = require('keel.documents').transcript_session(buf)
    subcommand({ text = text, uri = uri, session = session, range = range })
  end
end

---@param lead string
---@param line string The command line up to the cursor.
---@return string[]
function M.complete(lead, line)
  local words = vim.split(line:match('K%a*%s+(.*)$') or '', '%s+')
  if #words > 2 then
    local is_image = words[1] == 'attach' and words[2] == 'image'
    return is_image and vim.fn.getcompletion(lead, 'file') or {}
  end
  local choices = #words == 1 and subcommand_names()
    or ARGUMENTS[words[1]]
    or models.completions(words[1])
  return vim.tbl_filter(function(name)
    return vim.startswith(name, lead)
  end, choices)
end

return M

-- Code actions and inline edits. Each runs in its own short session while a spinner marks its
-- lines.
local async = require('keel.async')
local server = require('keel.server')
local ui = require('keel.ui')

local M = {}

local INPUT_PROMPTS = { ask = 'Ask Keel: ', edit = 'Keel, change this: ' }
local READ_ONLY_ACTIONS = { explain = true, ask = true }
local SPINNER_FRAMES = { '⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏' }
local FRAME_MS = 100
--- `keel/status` may list a new session slightly after the reply that returns its id.
local STATUS_GRACE_MS = 500

local namespace = vim.api.nvim_create_namespace('keel.inline')

--- The last action that could change a file, with an extmark that tracks its lines.
---@type { session: string, uri: string, buf: integer, mark: integer }?
local last_edit
--- The buffer and the spinner's extmark of each running action, by session.
---@type table<string, { buf: integer, mark: integer }>
local running = {}
--- The last instruction for each buffer. It is offered again until it has produced an edit.
---@type table<integer, string>
local unapplied_instructions = {}

--- Returns the LSP range of whole lines.
---@param first integer 1-based.
---@param last integer 1-based, inclusive.
---@return lsp.Range
function M.line_range(first, last)
  return { start = { line = first - 1, character = 0 }, ['end'] = { line = last, character = 0 } }
end

--- Returns the first and last 0-based rows that contain text of the range.
---@param range lsp.Range
---@return integer, integer
local function covered_rows(range)
  local first, last = range.start.line, range['end'].line
  if last > first and range['end'].character == 0 then
    last = last - 1
  end
  return first, last
end

--- Returns the diagnostics that overlap the range's lines, with only the fields that Keel reads.
---@param uri string
---@param range lsp.Range
---@return lsp.Diagnostic[]
function M.diagnostics(uri, range)
  local first, last = covered_rows(range)
  local diagnostics = {}
  for _, diagnostic in ipairs(vim.diagnostic.get(vim.uri_to_bufnr(uri))) do
    if diagnostic.lnum <= last and diagnostic.end_lnum >= first then
      table.insert(diagnostics, {
        range = {
          start = { line = diagnostic.lnum, character = 0 },
          ['end'] = { line = diagnostic.end_lnum, character = 0 },
        },
        message = diagnostic.message,
        source = diagnostic.source,
      })
    end
  end
  return diagnostics
end

--- Makes the client send all diagnostics with a code action request. By default Neovim sends each
--- server only its own, and Keel has none.
---@param client vim.lsp.Client
function M.include_all_diagnostics(client)
  local request = client.request
  rawset(client, 'request', function(self, method, params, ...)
    if method == 'textDocument/codeAction' then
      local context = { diagnostics = M.diagnostics(params.textDocument.uri, params.range) }
      context = vim.tbl_extend('keep', context, params.context)
      params = vim.tbl_extend('force', params, { context = context })
    end
    return request(self, method, params, ...)
  end)
end

--- Starts an action, and first prompts for an instruction if it needs one and has none.
---@param action keel.ActionParams
local function start_with_input(action)
  local prompt = INPUT_PROMPTS[action.action]
  if not prompt then
    return M.start(action)
  end
  local default = unapplied_instructions[vim.uri_to_bufnr(action.uri)]
  ui.text_or_input(action.text or '', { prompt = prompt, default = default }, function(text)
    M.start(vim.tbl_extend('force', action, { text = text }))
  end)
end

---@param command lsp.Command
function M.on_code_action(command)
  M.start(command.arguments[1] --[[@as keel.ActionParams]])
end

---@param command lsp.Command
function M.on_code_action_with_input(command)
  start_with_input(command.arguments[1] --[[@as keel.ActionParams]])
end

--- Returns a `:Keel` subcommand that runs the action on the range, or else on the cursor's line.
---@param name string
---@return fun(args: keel.CommandArgs)
function M.subcommand(name)
  return function(args)
    if not args.uri then
      return vim.notify(('Use :Keel %s in a file.'):format(name), vim.log.levels.ERROR)
    end
    local range = args.range or M.line_range(vim.fn.line('.'), vim.fn.line('.'))
    start_with_input({
      action = name,
      uri = args.uri,
      range = range,
      diagnostics = M.diagnostics(args.uri, range),
      text = args.text:match('%S.*'),
    })
  end
end

---@param buf integer
---@param mark integer
---@return integer? first 0-based.
---@return integer? last 0-based, inclusive.
local function marked_rows(buf, mark)
  local extmark = vim.api.nvim_buf_is_loaded(buf)
      and vim.api.nvim_buf_get_extmark_by_id(buf, namespace, mark, { details = true })
    or {}
  return extmark[1], extmark[3] and math.max(extmark[1], extmark[3].end_row)
end

---@param buf integer
---@param range? lsp.Range
---@return integer mark
local function mark_lines(buf, range)
  local first, last_row = 0, 0
  if range then
    first, last_row = covered_rows(range)
  end
  local options = { end_row = last_row, right_gravity = false, strict = false }
  return vim.api.nvim_buf_set_extmark(buf, namespace, first, 0, options)
end

--- Animates a spinner and signs on the marked lines until `is_running` returns false.
---@param buf integer
---@param mark integer
---@param label string
---@param is_running fun(): boolean
local function show_spinner(buf, mark, label, is_running)
  local first, last_row = marked_rows(buf, mark)
  if not first then
    return
  elseif not is_running() then
    return vim.api.nvim_buf_del_extmark(buf, namespace, mark)
  end
  local frame = SPINNER_FRAMES[math.floor(vim.uv.now() / FRAME_MS) % #SPINNER_FRAMES + 1]
  vim.api.nvim_buf_set_extmark(buf, namespace, first, 0, {
    id = mark,
    end_row = last_row,
    strict = false,
    sign_text = '┃',
    sign_hl_group = 'KeelWorking',
    virt_text = { { (' %s Keel: %s'):format(frame, label), 'KeelWorking' } },
  })
  async.defer(function()
    show_spinner(buf, mark, label, is_running)
  end, FRAME_MS)
end

---@param action keel.ActionParams
function M.start(action)
  if not server.ensure_started() then
    return
  end
  local buf, has_failed, replied_at = vim.uri_to_bufnr(action.uri), false, math.huge
  ---@type string?
  local session
  local label = (action.text or action.action):gsub('%s+', ' ')
  local spinner_mark = mark_lines(buf, action.range)
  show_spinner(buf, spinner_mark, label, function()
    local status = require('keel.status').current()
    local is_listed = status ~= nil and vim.list_contains(status.others or {}, session)
    return not has_failed and (is_listed or vim.uv.now() < replied_at + STATUS_GRACE_MS)
  end)
  if INPUT_PROMPTS[action.action] then
    unapplied_instructions[buf] = action.text
  end
  local mark = not READ_ONLY_ACTIONS[action.action] and mark_lines(buf, action.range)
  server.execute('keel.action', action, function(result)
    replied_at, session = vim.uv.now(), result.session
    running[result.session] = { buf = buf, mark = spinner_mark }
    if action.action == 'ask' then -- It makes no edit, and its transcript shows the question.
      unapplied_instructions[buf] = nil
    end
    if mark then
      if last_edit and vim.api.nvim_buf_is_loaded(last_edit.buf) then
        vim.api.nvim_buf_del_extmark(last_edit.buf, namespace, last_edit.mark)
      end
      last_edit = { session = result.session, uri = action.uri, buf = buf, mark = mark }
    end
  end, function()
    has_failed = true
  end)
end

---@param buf integer
function M.on_edit_applied(buf)
  unapplied_instructions[buf] = nil
end

--- Returns the session of the running action whose lines contain the cursor.
---@return string?
function M.session_at_cursor()
  local buf, row = vim.api.nvim_get_current_buf(), vim.fn.line('.') - 1
  for session, spinner in pairs(running) do
    local first, last_row = marked_rows(spinner.buf, spinner.mark)
    if not first then
      running[session] = nil -- The spinner is gone, so the action has ended.
    elseif spinner.buf == buf and first <= row and row <= last_row then
      return session
    end
  end
end

--- Sends a follow-up instruction to the session of the last inline edit.
---@param args keel.CommandArgs
function M.refine(args)
  local edit = last_edit
  if not edit then
    return vim.notify('There is nothing to refine. Run :Keel edit first.', vim.log.levels.WARN)
  end
  local options = { prompt = 'Keel, refine this: ', default = unapplied_instructions[edit.buf] }
  ui.text_or_input(args.text, options, function(text)
    local first, last_row = marked_rows(edit.buf, edit.mark)
    local current_range = first and M.line_range(first + 1, last_row + 1)
    M.start({
      action = 'edit',
      session = edit.session,
      uri = args.range and args.uri or edit.uri,
      range = args.range or current_range,
      text = text,
    })
  end)
end

return M

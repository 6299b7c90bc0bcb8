-- The language server client: starts the server, attaches buffers and sends commands.
local async = require('keel.async')
local install = require('keel.install')
local workspace = require('keel.workspace')

local M = {}

--- The LSP error code of failures that the server has already shown to the user.
local REQUEST_FAILED = -32803
local STOP_TIMEOUT_MS = 5000
--- A server that crashes twice within this time is not restarted automatically.
local CRASH_WINDOW_MS = 60000
local KEEL_CAPABILITIES = {
  save = true,
  input = true,
  questions = true,
  padsEmpty = true,
  code = true,
  chat = true,
  connect = ':Keel connect',
}

--- The current session, which the next server resumes.
---@type string?
local session
---@type integer?
local client_id
--- The callbacks that wait for the server to initialize.
---@type fun(client: vim.lsp.Client)[]
local ready_callbacks = {}
--- The failure callbacks of requests in flight. They run if the server exits before it replies.
---@type table<fun(), true>
local pending_requests = {}
local last_crash = -math.huge

---@return vim.lsp.Client?
local function running_client()
  local client = client_id and vim.lsp.get_client_by_id(client_id) or nil
  return client and not client:is_stopped() and client or nil
end

--- Returns the client if the server is initialized. It does not start one.
---@return vim.lsp.Client?
function M.ready_client()
  local client = running_client()
  return client and client.initialized and client or nil
end

---@param buf integer
---@return boolean
function M.is_file(buf)
  local name = vim.api.nvim_buf_get_name(buf)
  return vim.bo[buf].buftype == '' and name ~= '' and not name:match('^%a[%w+.-]*://')
end

--- Truncates an info message that is wider than the command line, to avoid a "Press ENTER" prompt.
--- One of several lines, such as the files of an undo, is joined if it fits and is never cut.
---@type lsp.Handler
local function show_message(_, params)
  local levels = { vim.log.levels.ERROR, vim.log.levels.WARN }
  local text, width = 'Keel: ' .. params.message, vim.v.echospace
  local is_info, fits = not levels[params.type], vim.fn.strchars(text) <= width
  if is_info and fits then
    text = text:gsub('\n', ' ')
  elseif is_info and not text:find('\n') then
    text = vim.fn.strcharpart(text, 0, width - 1) .. '…'
  end
  vim.notify(text, levels[params.type] or vim.log.levels.INFO)
end

---@param status keel.Status
local function on_status(_, status)
  local is_new = status.session ~= session or not require('keel.status').current()
  session = status.session
  require('keel.status').on_status(status)
  if is_new then
    require('keel.hunks').refresh_soon()
  end
  if session and is_new then
    require('keel.sessions').remember(session)
  end
end

--- Fails the pending requests and clears the UI after the server has stopped.
local function reset_state()
  local failed = pending_requests
  client_id, ready_callbacks, pending_requests = nil, {}, {}
  for on_failed in pairs(failed) do
    on_failed()
  end
  require('keel.questions').dismiss_all()
  require('keel.status').on_status(nil)
  require('keel.hunks').show({})
end

---@param code integer
---@param signal integer
---@param id integer
local function on_exit(code, signal, id)
  if id ~= client_id then
    return
  end
  local had_started = require('keel.status').current() ~= nil
  reset_state()
  local was_clean_exit = signal == vim.uv.constants.SIGTERM or (code == 0 and signal == 0)
  if had_started and not was_clean_exit and vim.uv.now() - last_crash > CRASH_WINDOW_MS then
    last_crash = vim.uv.now()
    vim.notify('Keel has stopped, and is starting again with its session.', vim.log.levels.WARN)
    M.ensure_started()
  else
    local message = 'Keel has stopped. Any :Keel command restarts it. See :checkhealth keel'
    vim.notify(message, vim.log.levels.WARN)
  end
end

---@return vim.lsp.ClientConfig
local function client_config()
  local options, actions = require('keel').options, require('keel.actions')
  local edits, documents = require('keel.edits'), require('keel.documents')
  local questions, codelens = require('keel.questions'), require('keel.codelens')
  local review, intelligence = require('keel.review'), require('keel.code_intelligence')
  local hunks = require('keel.hunks')
  return {
    name = 'keel',
    cmd = install.command(),
    workspace_folders = workspace.folders(),
    init_options = { settings = options.settings, session = session },
    capabilities = vim.tbl_deep_extend('force', vim.lsp.protocol.make_client_capabilities(), {
      workspace = { textDocumentContent = vim.empty_dict(), codeLens = { refreshSupport = true } },
      experimental = { keel = KEEL_CAPABILITIES },
    }),
    commands = {
      ['keel.action'] = actions.on_code_action,
      ['keel.input'] = actions.on_code_action_with_input,
      ['keel.keep'] = review.on_command,
      ['keel.revert'] = review.on_command,
      ['keel.undo'] = review.on_command,
    },
    handlers = vim.tbl_map(async.guard, {
      ['workspace/applyEdit'] = edits.apply,
      ['keel/save'] = edits.save,
      ['keel/errors'] = intelligence.errors,
      ['keel/lookup'] = intelligence.lookup,
      ['keel/chat'] = function(_, params)
        require('keel.chat').on_chat(params)
      end,
      ['keel/drafts'] = function(_, params)
        require('keel.chat').on_cancelled(params)
      end,
      ['keel/status'] = on_status,
      ['keel/changes'] = function()
        edits.reload_visible()
        hunks.refresh()
      end,
      ['keel/restored'] = function(_, result)
        review.update_buffers(result)
      end,
      ['workspace/codeLens/refresh'] = codelens.refresh,
      ['window/showMessage'] = show_message,
      ['window/showMessageRequest'] = questions.on_request,
      ['$/cancelRequest'] = questions.on_cancel,
      ['window/showDocument'] = documents.show_document,
      ['workspace/textDocumentContent/refresh'] = documents.refresh,
    }),
    on_attach = function(client, buf)
      codelens.update(client, buf)
      hunks.refresh_soon()
    end,
    on_init = function(client)
      local commands = vim.tbl_get(client.server_capabilities, 'executeCommandProvider', 'commands')
      if not vim.list_contains(commands or {}, 'keel.retry') then
        vim.notify("Keel's server is older than its plugin. Run :Keel install", vim.log.levels.WARN)
      end
      actions.include_all_diagnostics(client)
      -- Wait until the buffers are attached, so that the first command sees their text.
      async.schedule(function()
        local callbacks = ready_callbacks
        ready_callbacks = {}
        for _, callback in ipairs(callbacks) do
          callback(client)
        end
        documents.reload_all()
      end)
    end,
    on_exit = async.schedule_wrap(on_exit),
  }
end

---@return vim.lsp.Client?
local function start()
  if running_client() or install.check() then
    return running_client()
  end
  client_id = vim.lsp.start(client_config(), {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    if client_id and vim.api.nvim_buf_is_loaded(buf) and M.is_file(buf) then
      vim.lsp.buf_attach_client(buf, client_id)
    end
  end
  return running_client()
end

--- Attaches a file buffer. It stays silent if Keel is not installed, since the first command says
--- so.
---@param buf integer
function M.attach(buf)
  local client = M.is_file(buf) and start()
  if client then
    vim.lsp.buf_attach_client(buf, client.id)
  end
end

--- Starts the server if it is not running, and shows a warning if it cannot.
---@return vim.lsp.Client?
function M.ensure_started()
  local client = start()
  if not client then
    local problem = install.check() or 'Keel did not start. See :checkhealth keel'
    vim.notify(problem, vim.log.levels.WARN)
  end
  return client
end

---@param callback fun(client: vim.lsp.Client)
function M.when_ready(callback)
  local client = M.ensure_started()
  if client and client.initialized and #ready_callbacks == 0 then
    callback(client)
  elseif client then
    table.insert(ready_callbacks, callback)
  end
end

--- The commands that give the agent work, and so add their file's project to the workspace.
local ADDS_PROJECT = { ['keel.prompt'] = true, ['keel.newSession'] = true, ['keel.action'] = true }

--- Runs a server command, and starts the server first if necessary.
---@param command string
---@param argument table
---@param on_done? fun(result: any)
---@param on_failed? fun() Called after the error has been shown to the user.
function M.execute(command, argument, on_done, on_failed)
  local function fail()
    if on_failed then
      on_failed()
    end
  end
  if not M.ensure_started() then
    return fail()
  end
  pending_requests[fail] = true
  M.when_ready(function(client)
    if ADDS_PROJECT[command] then
      workspace.add_project(client, argument.uri)
    end
    -- A request that names no buffer makes Neovim first send the pending changes of all buffers.
    local params = { command = command, arguments = { next(argument) and argument or nil } }
    async.request(client, 'workspace/executeCommand', params, function(err, result)
      if not pending_requests[fail] then
        return
      end
      pending_requests[fail] = nil
      if err and err.code ~= REQUEST_FAILED then
        vim.notify('Keel: ' .. err.message, vim.log.levels.ERROR)
      end
      if err then
        fail()
      elseif on_done then
        on_done(result)
      end
    end)
  end)
end

function M.restart()
  local old = running_client()
  if old then
    reset_state()
    old:stop()
    -- Wait for it to exit, because it holds the lock on a running session until then.
    local has_exited = vim.wait(STOP_TIMEOUT_MS, function()
      return vim.lsp.get_client_by_id(old.id) == nil
    end)
    if not has_exited then
      old:stop(true)
    end
  end
  M.when_ready(function()
    vim.notify(old and 'Keel has restarted.' or 'Keel has started.')
  end)
end

return M

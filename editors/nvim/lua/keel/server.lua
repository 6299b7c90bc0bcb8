-- The one server of this Neovim: starting it, attaching buffers and sending it commands.
local folders = require('keel.folders')
local install = require('keel.install')
local later = require('keel.later')

local M = {}

--- The server shows these failures itself.
local REQUEST_FAILED = -32803
local STOP_MILLISECONDS = 5000
--- A server that crashes twice within this time is not started again unasked.
local CRASH_MILLISECONDS = 60000
local EXTENSIONS = {
  save = true,
  input = true,
  questions = true,
  padsEmpty = true,
  code = true,
  chat = true,
  connect = ':Keel connect',
}

--- The current session, which is handed to the next server.
---@type string?
local session
---@type integer?
local client_id
--- What waits for the server to be ready.
---@type fun(client: vim.lsp.Client)[]
local waiting = {}
--- What is to be told if the server goes before it has answered.
---@type table<fun(), true>
local unanswered = {}
local last_crash = -math.huge

---@return vim.lsp.Client?
local function running()
  local client = client_id and vim.lsp.get_client_by_id(client_id) or nil
  return client and not client:is_stopped() and client or nil
end

--- The client, if the server is up. It starts none.
---@return vim.lsp.Client?
function M.ready()
  local client = running()
  return client and client.initialized and client or nil
end

---@param buf integer
---@return boolean
function M.is_file(buf)
  local name = vim.api.nvim_buf_get_name(buf)
  return vim.bo[buf].buftype == '' and name ~= '' and not name:match('^%a[%w+.-]*://')
end

--- A message that is wider than the command line would stop the user with "Press ENTER".
---@type lsp.Handler
local function show_message(_, params)
  local levels = { vim.log.levels.ERROR, vim.log.levels.WARN }
  local text, room = 'Keel: ' .. params.message, vim.v.echospace
  if not levels[params.type] and vim.fn.strchars(text) > room then
    text = vim.fn.strcharpart(text, 0, room - 1) .. '…'
  end
  vim.notify(text, levels[params.type] or vim.log.levels.INFO)
end

---@param status keel.Status
local function on_status(_, status)
  local is_new = status.session ~= session or not require('keel.status').current()
  session = status.session
  require('keel.status').on_status(status)
  if session and is_new then
    require('keel.hunks').refresh_soon()
    require('keel.sessions').remember(session)
  end
end

--- Takes down all that speaks for a server that is gone.
local function forget()
  local failed = unanswered
  client_id, waiting, unanswered = nil, {}, {}
  for on_failed in pairs(failed) do
    on_failed()
  end
  require('keel.questions').withdraw_all()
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
  forget()
  local was_told_to = signal == vim.uv.constants.SIGTERM or (code == 0 and signal == 0)
  if had_started and not was_told_to and vim.uv.now() - last_crash > CRASH_MILLISECONDS then
    last_crash = vim.uv.now()
    vim.notify('Keel has stopped, and is starting again with its session.', vim.log.levels.WARN)
    M.ensure()
  else
    local words = 'Keel has stopped. Its next command starts it again. See :checkhealth keel'
    vim.notify(words, vim.log.levels.WARN)
  end
end

---@return vim.lsp.ClientConfig
local function config()
  local options, actions = require('keel').options, require('keel.actions')
  local edits, pages = require('keel.edits'), require('keel.pages')
  local questions, lenses = require('keel.questions'), require('keel.lenses')
  local review, code = require('keel.review'), require('keel.code')
  local hunks = require('keel.hunks')
  return {
    name = 'keel',
    cmd = install.command(),
    workspace_folders = folders.all(),
    init_options = { settings = options.settings, session = session },
    capabilities = vim.tbl_deep_extend('force', vim.lsp.protocol.make_client_capabilities(), {
      workspace = { textDocumentContent = vim.empty_dict(), codeLens = { refreshSupport = true } },
      experimental = { keel = EXTENSIONS },
    }),
    commands = {
      ['keel.action'] = actions.run,
      ['keel.input'] = actions.run_with_input,
      ['keel.keep'] = review.run,
      ['keel.revert'] = review.run,
      ['keel.undo'] = review.run,
    },
    handlers = vim.tbl_map(later.guarded, {
      ['workspace/applyEdit'] = edits.apply,
      ['keel/save'] = edits.save,
      ['keel/errors'] = code.errors,
      ['keel/lookup'] = code.lookup,
      ['keel/chat'] = function(_, params)
        require('keel.chat').on_chat(params)
      end,
      ['keel/status'] = on_status,
      ['keel/changes'] = hunks.refresh,
      ['workspace/codeLens/refresh'] = lenses.refresh,
      ['window/showMessage'] = show_message,
      ['window/showMessageRequest'] = questions.ask,
      ['$/cancelRequest'] = questions.withdraw,
      ['window/showDocument'] = pages.show_document,
      ['workspace/textDocumentContent/refresh'] = pages.refresh,
    }),
    on_attach = function(client, buf)
      lenses.update(client, buf)
      hunks.refresh_soon()
    end,
    on_init = function(client)
      actions.share_diagnostics(client)
      -- Once the buffers are attached, so that the first command finds their text there.
      later.schedule(function()
        local ready = waiting
        waiting = {}
        for _, work in ipairs(ready) do
          work(client)
        end
        pages.reload_all()
      end)
    end,
    on_exit = later.schedule_wrap(on_exit),
  }
end

---@return vim.lsp.Client?
local function start()
  if running() or install.problem() then
    return running()
  end
  client_id = vim.lsp.start(config(), {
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
  return running()
end

--- Where Keel is not installed this does nothing: its first command says so.
---@param buf integer
function M.attach(buf)
  local client = M.is_file(buf) and start()
  if client then
    vim.lsp.buf_attach_client(buf, client.id)
  end
end

--- Starts the server if need be, or says why it cannot.
---@return vim.lsp.Client?
function M.ensure()
  local client = start()
  if not client then
    local problem = install.problem() or 'Keel did not start. See :checkhealth keel'
    vim.notify(problem, vim.log.levels.WARN)
  end
  return client
end

---@param work fun(client: vim.lsp.Client)
function M.when_ready(work)
  local client = M.ensure()
  if client and client.initialized and #waiting == 0 then
    work(client)
  elseif client then
    table.insert(waiting, work)
  end
end

--- The commands that set the agent to work, and so add their file's project to the workspace.
local WORKING = { ['keel.prompt'] = true, ['keel.newSession'] = true, ['keel.action'] = true }

---@param command string
---@param argument table
---@param on_done? fun(result: any)
---@param on_failed? fun() The user has been told why.
function M.execute(command, argument, on_done, on_failed)
  local function fail()
    if on_failed then
      on_failed()
    end
  end
  if not M.ensure() then
    return fail()
  end
  unanswered[fail] = true
  M.when_ready(function(client)
    if WORKING[command] then
      folders.include(client, argument.uri)
    end
    -- With no buffer named, the changes that wait in every buffer are sent first.
    local params = { command = command, arguments = { next(argument) and argument or nil } }
    later.request(client, 'workspace/executeCommand', params, function(err, result)
      if not unanswered[fail] then
        return
      end
      unanswered[fail] = nil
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
  local old = running()
  if old then
    forget()
    old:stop()
    -- It holds the lock on a running session until it has shut down.
    local has_gone = vim.wait(STOP_MILLISECONDS, function()
      return vim.lsp.get_client_by_id(old.id) == nil
    end)
    if not has_gone then
      old:stop(true)
    end
  end
  M.when_ready(function()
    vim.notify(old and 'Keel has restarted.' or 'Keel has started.')
  end)
end

return M

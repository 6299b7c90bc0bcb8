-- The one server of this Neovim: starting it, attaching buffers and sending it commands.
local folders = require('keel.folders')

local M = {}

--- The server shows these failures itself.
local REQUEST_FAILED = -32803
local STOP_MILLISECONDS = 5000
local EXTENSIONS =
  { save = true, input = true, questions = true, padsEmpty = true, code = true, chat = true }

--- The current session, which is handed to the next server.
---@type string?
local session
---@type integer?
local client_id
--- What waits for the server to be ready.
---@type fun(client: vim.lsp.Client)[]
local waiting = {}

---@return vim.lsp.Client?
local function running()
  local client = client_id and vim.lsp.get_client_by_id(client_id) or nil
  return client and not client:is_stopped() and client or nil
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

---@return vim.lsp.ClientConfig
local function config()
  local options, actions = require('keel').options, require('keel.actions')
  local edits, pages = require('keel.edits'), require('keel.pages')
  local questions, lenses = require('keel.questions'), require('keel.lenses')
  local review, code = require('keel.review'), require('keel.code')
  return {
    name = 'keel',
    cmd = assert(options.cmd),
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
    handlers = {
      ['workspace/applyEdit'] = edits.apply,
      ['keel/save'] = edits.save,
      ['keel/errors'] = code.errors,
      ['keel/lookup'] = code.lookup,
      ['keel/chat'] = function(_, params)
        require('keel.chat').on_chat(params)
      end,
      ['keel/status'] = function(_, params)
        require('keel.status').on_status(params)
      end,
      ['keel/changes'] = function() end,
      ['workspace/codeLens/refresh'] = lenses.refresh,
      ['window/showMessage'] = show_message,
      ['window/showMessageRequest'] = questions.ask,
      ['$/cancelRequest'] = questions.withdraw,
      ['window/showDocument'] = pages.show_document,
      ['workspace/textDocumentContent/refresh'] = pages.refresh,
    },
    on_attach = lenses.update,
    on_init = function(client)
      actions.share_diagnostics(client)
      -- Once the buffers are attached, so that the first command finds their text there.
      vim.schedule(function()
        local ready = waiting
        waiting = {}
        for _, work in ipairs(ready) do
          work(client)
        end
        pages.reload_all()
      end)
    end,
    on_exit = vim.schedule_wrap(function(_, _, id)
      if id == client_id then
        waiting = {}
        questions.withdraw_all()
        vim.notify('Keel has stopped. Its next command starts it again.', vim.log.levels.WARN)
      end
    end),
  }
end

---@return vim.lsp.Client?
local function start()
  if running() or vim.fn.executable(require('keel').options.cmd[1]) == 0 then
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

--- Starts the server if need be.
---@param work fun(client: vim.lsp.Client)
function M.when_ready(work)
  local client = start()
  if not client then
    local advice = "Install it, or give its path: require('keel').setup({ cmd = { PATH, 'lsp' } })"
    local program = require('keel').options.cmd[1]
    vim.notify(('Cannot run `%s`. %s'):format(program, advice), vim.log.levels.ERROR)
  elseif client.initialized and #waiting == 0 then
    work(client)
  else
    table.insert(waiting, work)
  end
end

--- The commands that set the agent to work, each with whether its session becomes the current.
local WORKING = {
  ['keel.prompt'] = true,
  ['keel.newSession'] = true,
  ['keel.action'] = false,
}

---@param command string
---@param argument table
---@param on_done? fun(result: any)
function M.execute(command, argument, on_done)
  M.when_ready(function(client)
    if WORKING[command] ~= nil then
      folders.include(client, argument.uri)
    end
    -- With no buffer named, the changes that wait in every buffer are sent first.
    local params = { command = command, arguments = { argument } }
    client:request('workspace/executeCommand', params, function(err, result)
      if err then
        if err.code ~= REQUEST_FAILED then
          vim.notify('Keel: ' .. err.message, vim.log.levels.ERROR)
        end
        return
      end
      local may_have_begun = command == 'keel.unasked' and not argument.session
      session = (WORKING[command] or may_have_begun) and result.session or session
      if on_done then
        on_done(result)
      end
    end)
  end)
end

function M.restart()
  local old = running()
  client_id = nil
  if old then
    require('keel.questions').withdraw_all()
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
    vim.notify('Keel has restarted.')
  end)
end

return M

-- `:checkhealth keel`. It starts no server and calls no model.
local install = require('keel.install')

local M = {}

---@return boolean
local function check_program()
  local problem, command = install.check(), install.command()
  if problem then
    vim.health.error(problem)
    return false
  end
  vim.health.ok(('Command: `%s`'):format(table.concat(command, ' ')))
  return true
end

local function check_server()
  local client = require('keel.server').ready_client()
  if not client then
    local advice = 'Open a file to start it. If it exits, see ' .. vim.lsp.log.get_filename()
    return vim.health.warn('The server is not running.', advice)
  end
  local version = client.server_info and client.server_info.version or 'of unknown version'
  vim.health.ok(('The server is running: Keel %s'):format(version))
  for _, folder in ipairs(client.workspace_folders or {}) do
    vim.health.info('Workspace folder: ' .. folder.name)
  end
  local status = require('keel.status').current()
  if not status then
    vim.health.warn('It has sent no status. It may be older than the plugin.', ':Keel install')
  elseif status.problem then
    local advice = status.problem.kind == 'key' and ':Keel connect' or 'Correct the settings.'
    vim.health.error(status.problem.message, advice)
  else
    vim.health.ok(('Model: %s'):format(status.model))
  end
end

local function check_other_servers()
  local names = vim.iter(vim.lsp.get_clients()):map(function(client)
    return client.name ~= 'keel' and client.name or nil
  end):totable()
  if #names > 0 then
    vim.health.ok('Errors and lookups come from: ' .. table.concat(names, ', '))
  else
    vim.health.info('No other language server runs, so the model gets no errors or lookups.')
  end
end

function M.check()
  vim.health.start('Keel')
  if vim.fn.has('nvim-0.11') == 0 then
    return vim.health.error('Keel needs Neovim 0.11 or later.')
  end
  if check_program() then
    check_server()
    check_other_servers()
  end
end

return M

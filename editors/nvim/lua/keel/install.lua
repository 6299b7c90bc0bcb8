-- Finds the server, and installs it from the repository that contains this plugin.
local async = require('keel.async')

local M = {}

local THIS_FILE = debug.getinfo(1, 'S').source:sub(2)
local ERROR_OUTPUT_LINES = 8

local is_installing = false

---@return string
local function venv_path()
  return vim.fs.joinpath(vim.fn.stdpath('data'), 'keel', 'venv')
end

--- Returns the server command from `setup()`, or else from `:Keel install`, or else from the PATH.
---@return string[]
function M.command()
  local installed = vim.fs.joinpath(venv_path(), 'bin', 'keel')
  return require('keel').options.cmd
    or { vim.fn.executable(installed) == 1 and installed or 'keel', 'lsp' }
end

--- Returns an error message if the server cannot be started.
---@return string?
function M.check()
  local program = M.command()[1]
  if vim.fn.executable(program) == 1 then
    return nil
  elseif require('keel').options.cmd then
    return ("Cannot run `%s`. Correct `cmd` in require('keel').setup()."):format(program)
  end
  return "Keel's server is not installed. Run :Keel install"
end

---@param repository string
---@return string[][]?
local function install_commands(repository)
  local venv = venv_path()
  local python = vim.fs.joinpath(venv, 'bin', 'python')
  if vim.fn.executable('uv') == 1 then
    return {
      { 'uv', 'venv', '--allow-existing', '--python', '>=3.11', venv },
      { 'uv', 'pip', 'install', '--python', python, '--reinstall-package', 'keel-lsp', repository },
    }
  elseif vim.fn.executable('python3') == 1 then
    return { { 'python3', '-m', 'venv', venv }, { python, '-m', 'pip', 'install', repository } }
  end
end

---@param commands string[][]
local function run_in_sequence(commands)
  local command = table.remove(commands, 1)
  is_installing = command ~= nil
  if not command then
    vim.notify("Keel's server is installed.")
    return require('keel.server').restart()
  end
  local function on_exit(result)
    if result.code == 0 and result.signal == 0 then
      return run_in_sequence(commands)
    end
    is_installing = false
    local lines = vim.split(vim.trim(result.stdout .. result.stderr), '\n')
    local output = table.concat(lines, '\n', math.max(1, #lines - ERROR_OUTPUT_LINES + 1))
    local message = 'Keel was not installed. Fix this, then run :Keel install again.\n$ %s\n%s'
    vim.notify(message:format(table.concat(command, ' '), output), vim.log.levels.ERROR)
  end
  -- Run outside the project, whose files could shadow Python modules or configure uv.
  local options = { cwd = vim.fs.dirname(venv_path()), text = true }
  vim.system(command, options, async.schedule_wrap(on_exit))
end

function M.run()
  local repository = vim.fn.fnamemodify(vim.uv.fs_realpath(THIS_FILE) or THIS_FILE, ':h:h:h:h:h')
  local commands, problem = install_commands(repository), nil
  if is_installing then
    return vim.notify('Keel is still being installed.')
  elseif require('keel').options.cmd then
    problem = "`cmd` in require('keel').setup() names the server. Remove it to install one here."
  elseif not vim.uv.fs_stat(vim.fs.joinpath(repository, 'server', 'keel')) then
    problem = "This copy of the plugin is not in Keel's repository. See :help keel-install"
  elseif commands then
    vim.fn.mkdir(vim.fs.dirname(venv_path()), 'p')
    vim.notify("Installing Keel's server in the background.")
    return run_in_sequence(commands)
  end
  vim.notify(problem or 'Install uv, or Python 3.11 or later, and try again.', vim.log.levels.ERROR)
end

return M

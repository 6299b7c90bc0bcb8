-- Finds the server, and installs it from the repository that this plugin came in.
local later = require('keel.later')

local M = {}

local SOURCE = debug.getinfo(1, 'S').source:sub(2)
local OUTPUT_LINES = 8

local is_installing = false

---@return string
local function environment()
  return vim.fs.joinpath(vim.fn.stdpath('data'), 'keel', 'venv')
end

--- That of `setup()`, else the one that `:Keel install` made, else `keel` on the PATH.
---@return string[]
function M.command()
  local installed = vim.fs.joinpath(environment(), 'bin', 'keel')
  return require('keel').options.cmd
    or { vim.fn.executable(installed) == 1 and installed or 'keel', 'lsp' }
end

--- Why the server cannot be started, if it cannot.
---@return string?
function M.problem()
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
local function steps(repository)
  local venv = environment()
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
local function run_in_turn(commands)
  local command = table.remove(commands, 1)
  is_installing = command ~= nil
  if not command then
    vim.notify("Keel's server is installed.")
    return require('keel.server').restart()
  end
  local function on_exit(result)
    if result.code == 0 and result.signal == 0 then
      return run_in_turn(commands)
    end
    is_installing = false
    local lines = vim.split(vim.trim(result.stdout .. result.stderr), '\n')
    local output = table.concat(lines, '\n', math.max(1, #lines - OUTPUT_LINES + 1))
    local words = 'Keel was not installed. Mend this, then run :Keel install again.\n$ %s\n%s'
    vim.notify(words:format(table.concat(command, ' '), output), vim.log.levels.ERROR)
  end
  -- Not in the project, whose files could stand in for Python's modules or configure uv.
  local options = { cwd = vim.fs.dirname(environment()), text = true }
  vim.system(command, options, later.schedule_wrap(on_exit))
end

function M.run()
  local repository = vim.fn.fnamemodify(vim.uv.fs_realpath(SOURCE) or SOURCE, ':h:h:h:h:h')
  local commands, problem = steps(repository), nil
  if is_installing then
    return vim.notify('Keel is still being installed.')
  elseif require('keel').options.cmd then
    problem = "`cmd` in require('keel').setup() names the server. Remove it to install one here."
  elseif not vim.uv.fs_stat(vim.fs.joinpath(repository, 'server', 'keel')) then
    problem = "This copy of the plugin is not in Keel's repository. See :help keel-install"
  elseif commands then
    vim.fn.mkdir(vim.fs.dirname(environment()), 'p')
    vim.notify("Installing Keel's server. You can go on working.")
    return run_in_turn(commands)
  end
  vim.notify(problem or 'Install uv, or Python 3.11 or later, and try again.', vim.log.levels.ERROR)
end

return M

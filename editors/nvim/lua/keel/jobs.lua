-- The background jobs of this Neovim's sessions.
local ask = require('keel.ask')
local server = require('keel.server')

local M = {}

---@class keel.Job
---@field id string
---@field session string
---@field command string
---@field running boolean
---@field state string
---@field log string

---@param job keel.Job
local function manage(job)
  local function show_log()
    require('keel.pages').show(job.log, true, math.huge)
    vim.cmd.checktime('%')
  end
  local function stop()
    server.execute('keel.stopJob', { id = job.id, session = job.session }, function()
      vim.notify('Keel has stopped the job.')
    end)
  end
  if job.running then
    ask.menu(job.command, { { 'Open its log', show_log }, { 'Stop it', stop } })
  else
    show_log()
  end
end

---@param call keel.Call
function M.choose(call)
  server.execute('keel.jobs', { session = call.session }, function(result)
    if #result.jobs == 0 then
      return vim.notify('There are no background jobs.')
    end
    ask.choice('Background jobs:', result.jobs, function(job)
      return ('%s  (%s)'):format(job.command, job.state)
    end, manage)
  end)
end

return M

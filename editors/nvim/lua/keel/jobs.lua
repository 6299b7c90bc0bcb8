-- `:Keel jobs`: lists the background jobs, to open a job's log or stop it.
local server = require('keel.server')
local ui = require('keel.ui')

local M = {}

---@param job keel.JobInfo
local function show_menu(job)
  local function show_log()
    require('keel.documents').show(job.log, true, math.huge)
    vim.cmd.checktime('%')
  end
  local function stop()
    server.execute('keel.stopJob', { id = job.id, session = job.session }, function()
      vim.notify('Keel has stopped the job.')
    end)
  end
  if job.running then
    ui.menu(job.command, { { 'Open its log', show_log }, { 'Stop it', stop } })
  else
    show_log()
  end
end

---@param args keel.CommandArgs
function M.pick(args)
  server.execute('keel.jobs', { session = args.session }, function(result)
    if #result.jobs == 0 then
      return vim.notify('There are no background jobs.')
    end
    ui.select('Background jobs:', result.jobs, function(job)
      return ('%s  (%s)'):format(job.command, job.state)
    end, show_menu)
  end)
end

return M

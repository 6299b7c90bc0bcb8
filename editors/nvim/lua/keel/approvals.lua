-- `:Keel approvals` and `:Keel unasked`: saved approvals and auto-approve.
local server = require('keel.server')
local ui = require('keel.ui')

local M = {}

--- Lists the saved approvals, and removes the one that the user picks.
---@param args keel.CommandArgs
function M.pick(args)
  server.execute('keel.approvals', { session = args.session, uri = args.uri }, function(result)
    if #result.approvals == 0 then
      return vim.notify('There are no saved approvals for this session or its project.')
    end
    ui.select('Approvals. Choose one to remove it:', result.approvals, function(approval)
      return ('%s (this %s)'):format(approval.description, approval.scope)
    end, function(approval)
      local params = { session = result.session, id = approval.id }
      server.execute('keel.removeApproval', params, function()
        vim.notify('Keel has removed the approval.')
      end)
    end)
  end)
end

---@param args keel.CommandArgs
function M.set_auto_approve(args)
  local value = vim.trim(args.text)
  if value ~= 'on' and value ~= 'off' then
    return vim.notify('Usage: :Keel unasked on|off', vim.log.levels.ERROR)
  end
  server.execute('keel.unasked', { session = args.session, uri = args.uri, on = value == 'on' })
end

return M

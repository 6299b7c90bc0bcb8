-- What a session may do without a question.
local ask = require('keel.ask')
local server = require('keel.server')

local M = {}

--- Lists the approved patterns, and removes the one that is chosen.
---@param call keel.Call
function M.choose(call)
  server.execute('keel.approvals', { session = call.session, uri = call.uri }, function(result)
    if #result.approvals == 0 then
      return vim.notify('Neither this session nor its project has an approval.')
    end
    ask.choice('Approvals. Choose one to remove it:', result.approvals, function(each)
      return ('%s: %s (this %s)'):format(each.permission, each.pattern, each.scope)
    end, function(each)
      server.execute('keel.removeApproval', { session = result.session, id = each.id }, function()
        vim.notify('Keel has removed the approval.')
      end)
    end)
  end)
end

---@param call keel.Call
function M.switch(call)
  local word = vim.trim(call.text)
  if word ~= 'on' and word ~= 'off' then
    return vim.notify('Say on or off.', vim.log.levels.ERROR)
  end
  server.execute('keel.unasked', { session = call.session, uri = call.uri, on = word == 'on' })
end

return M

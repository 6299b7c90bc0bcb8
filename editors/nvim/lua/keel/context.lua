-- Seeing and shaping what the model is given: the context, pins, compaction and notes.
local server = require('keel.server')

local M = {}

---@param request boolean Whether to show the request's JSON, rather than the report on it.
---@return fun(call: keel.Call)
function M.inspecting(request)
  return function(call)
    if not call.text:match('^%d*%s*$') then
      return vim.notify('Give the number of a step, or nothing for the next.', vim.log.levels.ERROR)
    end
    server.execute('keel.showContext', {
      session = call.session,
      uri = call.uri,
      step = tonumber(call.text),
      request = request,
    })
  end
end

---@param pinned boolean
---@return fun(call: keel.Call)
function M.pinning(pinned)
  return function(call)
    local line = call.session and vim.api.nvim_win_get_cursor(0)[1] - 1 or nil
    server.execute('keel.pin', { session = call.session, line = line, pinned = pinned }, function()
      local which = line and 'this message' or 'the last prompt'
      vim.notify(('Keel has %s %s.'):format(pinned and 'pinned' or 'unpinned', which))
    end)
  end
end

---@param call keel.Call
function M.compact(call)
  server.execute('keel.compact', { session = call.session, focus = call.text }, function()
    if not call.session then -- A transcript shows the summary itself.
      require('keel.chat').show()
    end
  end)
end

--- With no notes, the server's own message says so.
---@param call keel.Call
function M.memory(call)
  server.execute('keel.showMemory', { uri = call.uri }, function(result)
    if #result.notes > 0 then
      require('keel.ask').choice('Open a note:', result.notes, function(note)
        return note.name
      end, function(note)
        require('keel.pages').show(note.uri, true)
      end)
    end
  end)
end

return M

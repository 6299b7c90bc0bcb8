-- Subcommands that show and change the model's context: reports, pins, compaction and memory.
local server = require('keel.server')

local M = {}

---@param request boolean Whether to show the raw request JSON instead of the report.
---@return fun(args: keel.CommandArgs)
function M.show_subcommand(request)
  return function(args)
    if not args.text:match('^%d*%s*$') then
      return vim.notify('Give a step number, or nothing for the next step.', vim.log.levels.ERROR)
    end
    server.execute('keel.showContext', {
      session = args.session,
      uri = args.uri,
      step = tonumber(args.text),
      request = request,
    })
  end
end

---@param pinned boolean
---@return fun(args: keel.CommandArgs)
function M.pin_subcommand(pinned)
  return function(args)
    local line = args.session and vim.api.nvim_win_get_cursor(0)[1] - 1 or nil
    server.execute('keel.pin', { session = args.session, line = line, pinned = pinned }, function()
      local target = line and 'this message' or 'the last prompt'
      vim.notify(('Keel has %s %s.'):format(pinned and 'pinned' or 'unpinned', target))
    end)
  end
end

---@param args keel.CommandArgs
function M.compact(args)
  server.execute('keel.compact', { session = args.session, focus = args.text }, function()
    if not args.session then -- A transcript window already shows the summary.
      require('keel.chat').show()
    end
  end)
end

--- Lists the agent's notes. If there are none, the server shows a message.
---@param args keel.CommandArgs
function M.memory(args)
  server.execute('keel.showMemory', { uri = args.uri }, function(result)
    if #result.notes > 0 then
      require('keel.ui').select('Open a note:', result.notes, function(note)
        return note.name
      end, function(note)
        require('keel.documents').show(note.uri, true)
      end)
    end
  end)
end

return M

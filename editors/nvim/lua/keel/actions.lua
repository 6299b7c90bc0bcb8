-- What Keel's code actions need from the editor: the user's words, and other servers' diagnostics.
local inline = require('keel.inline')

local M = {}

local PROMPTS = { ask = 'Ask Keel: ', edit = 'Keel, change this: ' }

---@param first integer
---@param last integer Both from 1.
---@return lsp.Range
function M.lines(first, last)
  return { start = { line = first - 1, character = 0 }, ['end'] = { line = last, character = 0 } }
end

--- Those that touch the lines of a range, as far as Keel reads them.
---@param uri string
---@param range lsp.Range
---@return lsp.Diagnostic[]
function M.diagnostics(uri, range)
  local first, last = range.start.line, range['end'].line
  if last > first and range['end'].character == 0 then
    last = last - 1
  end
  local found = {}
  for _, each in ipairs(vim.diagnostic.get(vim.uri_to_bufnr(uri))) do
    if each.lnum <= last and each.end_lnum >= first then
      table.insert(found, {
        range = {
          start = { line = each.lnum, character = 0 },
          ['end'] = { line = each.end_lnum, character = 0 },
        },
        message = each.message,
        source = each.source,
      })
    end
  end
  return found
end

--- When it asks for code actions, Neovim tells each server only of that server's own diagnostics.
---@param client vim.lsp.Client
function M.share_diagnostics(client)
  local request = client.request
  rawset(client, 'request', function(self, method, params, ...)
    if method == 'textDocument/codeAction' then
      local context = { diagnostics = M.diagnostics(params.textDocument.uri, params.range) }
      context = vim.tbl_extend('keep', context, params.context)
      params = vim.tbl_extend('force', params, { context = context })
    end
    return request(self, method, params, ...)
  end)
end

--- Asks for the user's words if the action needs some and has none.
---@param action keel.Action
local function start(action)
  if not PROMPTS[action.action] then
    return inline.run(action)
  end
  require('keel.ask').words(action.text or '', { prompt = PROMPTS[action.action] }, function(text)
    inline.run(vim.tbl_extend('force', action, { text = text }))
  end)
end

---@param command lsp.Command
function M.run(command)
  inline.run(command.arguments[1] --[[@as keel.Action]])
end

---@param command lsp.Command
function M.run_with_input(command)
  start(command.arguments[1] --[[@as keel.Action]])
end

--- The action as a subcommand, on its range or else the cursor's line.
---@param name string
---@return fun(call: keel.Call)
function M.on_lines(name)
  return function(call)
    if not call.uri then
      return vim.notify(('Use :Keel %s in a file.'):format(name), vim.log.levels.ERROR)
    end
    local range = call.range or M.lines(vim.fn.line('.'), vim.fn.line('.'))
    start({
      action = name,
      uri = call.uri,
      range = range,
      diagnostics = M.diagnostics(call.uri, range),
      text = call.text:match('%S.*'),
    })
  end
end

return M

-- What Keel's code actions need from the editor: the user's words, and other servers' diagnostics.
local server = require('keel.server')

local M = {}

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

---@param command lsp.Command
function M.run(command)
  server.execute('keel.action', command.arguments[1] --[[@as table]])
end

---@param command lsp.Command
function M.run_with_input(command)
  local action = command.arguments[1] --[[@as table]]
  local prompt = action.action == 'ask' and 'Ask Keel: ' or 'Keel, change this: '
  vim.ui.input({ prompt = prompt }, function(text)
    if text and text:match('%S') then
      server.execute('keel.action', vim.tbl_extend('force', action, { text = text }))
    end
  end)
end

return M

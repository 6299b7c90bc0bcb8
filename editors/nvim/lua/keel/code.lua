-- Tells Keel what a file's other language servers know: its errors, definitions and the like.
local edits = require('keel.edits')
local later = require('keel.later')

local M = {}

---@class keel.Place
---@field uri string
---@field line integer From 0.
---@field text? string

local POLL_MILLISECONDS = 20
--- Servers that push diagnostics often do so in several rounds.
local QUIET_MILLISECONDS = 250
--- Even with no `wait`, the servers have to be asked. Keel allows half a second for an answer.
local ASKING_MILLISECONDS = 300
--- Keel gives a lookup ten seconds.
local LOOKUP_MILLISECONDS = 9000

--- When each buffer last got diagnostics, and which state of its text it was in.
---@type table<integer, { tick: integer, time: integer }>
local diagnosed = {}

--- Pauses the request's handler, and not the editor.
---@param deadline integer
---@param is_done fun(): boolean
local function pause_until(deadline, is_done)
  local thread = coroutine.running()
  repeat
    later.defer(function()
      assert(coroutine.resume(thread))
    end, POLL_MILLISECONDS)
    coroutine.yield()
  until is_done() or vim.uv.now() >= deadline
end

--- Those that are still starting are waited for.
---@param buf integer
---@param deadline integer
---@return vim.lsp.Client[]
local function other_servers(buf, deadline)
  pause_until(deadline, function()
    local all = vim.lsp.get_clients({ bufnr = buf, _uninitialized = true })
    return #all == #vim.lsp.get_clients({ bufnr = buf })
  end)
  return vim.tbl_filter(function(client)
    return client.name ~= 'keel'
  end, vim.lsp.get_clients({ bufnr = buf }))
end

--- Asks those of the servers that have the method. One that fails or is late is left out.
---@param clients vim.lsp.Client[]
---@param request { buf: integer, method: string, params: fun(client: vim.lsp.Client): table }
---@param deadline integer
---@return table[] results
---@return integer asked
local function ask(clients, request, deadline)
  local results, asked, answered = {}, 0, 0
  for _, client in ipairs(clients) do
    if client:supports_method(request.method, request.buf) then
      asked = asked + 1
      later.request(client, request.method, request.params(client), function(_, result)
        answered = answered + 1
        results[#results + 1] = result
      end, request.buf)
    end
  end
  pause_until(deadline, function()
    return answered == asked
  end)
  return results, asked
end

---@param buf integer
---@return boolean
local function has_settled(buf)
  local last = diagnosed[buf]
  if not (last and vim.api.nvim_buf_is_loaded(buf)) then
    return false
  end
  return last.tick == vim.b[buf].changedtick and vim.uv.now() - last.time >= QUIET_MILLISECONDS
end

--- For `DiagnosticChanged`.
---@param buf integer
function M.note_diagnostics(buf)
  diagnosed[buf] = vim.api.nvim_buf_is_loaded(buf)
      and { tick = vim.b[buf].changedtick, time = vim.uv.now() }
    or nil
end

---@type lsp.Handler
function M.errors(_, params)
  local deadline = vim.uv.now() + math.max(params.wait, ASKING_MILLISECONDS)
  local buf, was_loaded = edits.load(params.uri)
  if not buf then
    return {}
  end
  local clients = other_servers(buf, deadline)
  -- Neovim pulls diagnostics only for the buffers that it shows.
  local reports, pulled = ask(clients, {
    buf = buf,
    method = 'textDocument/diagnostic',
    params = function()
      return { textDocument = { uri = params.uri } }
    end,
  }, deadline)
  if pulled < #clients and (params.wait > 0 or not was_loaded) then
    pause_until(deadline, function()
      return has_settled(buf)
    end)
  end

  local found, seen = {}, {}
  local function add(line, message, severity)
    local key = line .. ':' .. message -- A server may both push an error and report it.
    if (severity or 1) == vim.diagnostic.severity.ERROR and not seen[key] then
      seen[key] = true
      table.insert(found, { uri = params.uri, line = line, text = message })
    end
  end
  for _, report in ipairs(reports) do
    for _, each in ipairs(report.items or {}) do
      add(each.range.start.line, each.message, each.severity)
    end
  end
  for _, client in ipairs(vim.api.nvim_buf_is_loaded(buf) and clients or {}) do
    local pushed = vim.lsp.diagnostic.get_namespace(client.id, false)
    for _, each in ipairs(vim.diagnostic.get(buf, { namespace = pushed })) do
      add(each.lnum, each.message, each.severity)
    end
  end
  return found
end

--- Flattens locations, links to locations, and symbols with their children.
---@param found keel.Place[]
---@param items table[]
---@param uri string The file that was asked about.
local function add_places(found, items, uri)
  for _, item in ipairs(items) do
    local place = item.location or item
    local range = place.targetSelectionRange or place.selectionRange or place.range
    local kind = vim.lsp.protocol.SymbolKind[item.kind] or 'Symbol'
    table.insert(found, {
      uri = place.targetUri or place.uri or uri,
      line = range and range.start.line or 0,
      text = item.name and ('%s %s'):format(kind, item.name),
    })
    add_places(found, item.children or {}, uri)
  end
end

---@type lsp.Handler
function M.lookup(_, params, context)
  local buf = edits.load(params.uri)
  if not buf then
    return {}
  end
  local operation, at, query = params.operation, params.position, params.query or ''
  local line = vim.api.nvim_buf_get_lines(buf, at.line, at.line + 1, false)[1] or ''
  local encoding = assert(vim.lsp.get_client_by_id(context.client_id)).offset_encoding
  local byte = vim.str_byteindex(line, encoding, at.character, false)
  local symbols = query ~= '' and 'workspace/symbol' or 'textDocument/documentSymbol'
  local deadline = vim.uv.now() + LOOKUP_MILLISECONDS
  local results = ask(other_servers(buf, deadline), {
    buf = buf,
    method = operation == 'symbols' and symbols or 'textDocument/' .. operation,
    params = function(client)
      local document = { uri = params.uri }
      if operation == 'symbols' then
        return query ~= '' and { query = query } or { textDocument = document }
      end
      local character = vim.str_utfindex(line, client.offset_encoding, byte, false)
      return {
        textDocument = document,
        position = { line = at.line, character = character },
        context = operation == 'references' and { includeDeclaration = true } or nil,
      }
    end,
  }, deadline)

  local found = {}
  for _, result in ipairs(results) do
    if operation == 'hover' then
      local lines = vim.lsp.util.convert_input_to_markdown_lines(result.contents)
      table.insert(found, { uri = params.uri, line = at.line, text = table.concat(lines, '\n') })
    else
      add_places(found, vim.islist(result) and result or { result }, params.uri)
    end
  end
  return found
end

return M

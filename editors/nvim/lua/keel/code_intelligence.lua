-- Answers `keel/errors` and `keel/lookup` by querying a file's other language servers.
local async = require('keel.async')
local edits = require('keel.edits')

local M = {}

local POLL_MS = 20
--- Servers that push diagnostics often do so in several rounds.
local QUIET_PERIOD_MS = 250
--- Even with `wait` at 0 the servers need time to reply. Keel waits 500 ms for our answer.
local MIN_WAIT_MS = 300
--- Keel waits ten seconds for a lookup.
local LOOKUP_TIMEOUT_MS = 9000

--- The time and the 'changedtick' at which each buffer last received diagnostics.
---@type table<integer, { tick: integer, time: integer }>
local last_diagnostics = {}

--- Suspends the request handler's coroutine without blocking the editor.
---@param deadline integer
---@param is_done fun(): boolean
local function wait_until(deadline, is_done)
  local thread = coroutine.running()
  repeat
    async.defer(function()
      assert(coroutine.resume(thread))
    end, POLL_MS)
    coroutine.yield()
  until is_done() or vim.uv.now() >= deadline
end

--- Returns the buffer's other language servers, after waiting for those that are still starting.
---@param buf integer
---@param deadline integer
---@return vim.lsp.Client[]
local function other_servers(buf, deadline)
  wait_until(deadline, function()
    local all = vim.lsp.get_clients({ bufnr = buf, _uninitialized = true })
    return #all == #vim.lsp.get_clients({ bufnr = buf })
  end)
  return vim.tbl_filter(function(client)
    return client.name ~= 'keel'
  end, vim.lsp.get_clients({ bufnr = buf }))
end

--- Sends a request to each client that supports it. Failed and late replies are left out.
---@param clients vim.lsp.Client[]
---@param request { buf: integer, method: string, params: fun(client: vim.lsp.Client): table }
---@param deadline integer
---@return table[] results
---@return integer sent The number of clients that were asked.
local function request_all(clients, request, deadline)
  local results, sent, received = {}, 0, 0
  for _, client in ipairs(clients) do
    if client:supports_method(request.method, request.buf) then
      sent = sent + 1
      async.request(client, request.method, request.params(client), function(_, result)
        received = received + 1
        results[#results + 1] = result
      end, request.buf)
    end
  end
  wait_until(deadline, function()
    return received == sent
  end)
  return results, sent
end

---@param buf integer
---@return boolean
local function are_diagnostics_stable(buf)
  local last = last_diagnostics[buf]
  if not (last and vim.api.nvim_buf_is_loaded(buf)) then
    return false
  end
  return last.tick == vim.b[buf].changedtick and vim.uv.now() - last.time >= QUIET_PERIOD_MS
end

--- Handles the `DiagnosticChanged` event.
---@param buf integer
function M.on_diagnostics_changed(buf)
  last_diagnostics[buf] = vim.api.nvim_buf_is_loaded(buf)
      and { tick = vim.b[buf].changedtick, time = vim.uv.now() }
    or nil
end

---@type lsp.Handler
function M.errors(_, params)
  local deadline = vim.uv.now() + math.max(params.wait, MIN_WAIT_MS)
  local buf, was_loaded = edits.load_hidden(params.uri)
  if not buf then
    return {}
  end
  local clients = other_servers(buf, deadline)
  -- Request them here, because Neovim pulls diagnostics only for visible buffers.
  local reports, pull_count = request_all(clients, {
    buf = buf,
    method = 'textDocument/diagnostic',
    params = function()
      return { textDocument = { uri = params.uri } }
    end,
  }, deadline)
  if pull_count < #clients and (params.wait > 0 or not was_loaded) then
    wait_until(deadline, function()
      return are_diagnostics_stable(buf)
    end)
  end

  local errors, seen = {}, {}
  local function add(line, message, severity)
    local key = line .. ':' .. message -- The same error may be both pushed and pulled.
    if (severity or 1) == vim.diagnostic.severity.ERROR and not seen[key] then
      seen[key] = true
      table.insert(errors, { uri = params.uri, line = line, text = message })
    end
  end
  for _, report in ipairs(reports) do
    for _, diagnostic in ipairs(report.items or {}) do
      add(diagnostic.range.start.line, diagnostic.message, diagnostic.severity)
    end
  end
  for _, client in ipairs(vim.api.nvim_buf_is_loaded(buf) and clients or {}) do
    local push_namespace = vim.lsp.diagnostic.get_namespace(client.id, false)
    for _, diagnostic in ipairs(vim.diagnostic.get(buf, { namespace = push_namespace })) do
      add(diagnostic.lnum, diagnostic.message, diagnostic.severity)
    end
  end
  return errors
end

--- Appends LSP locations, location links and nested symbols to `locations` as a flat list.
---@param locations keel.CodeLocation[]
---@param items table[]
---@param uri string The file to use for items that name none.
local function add_locations(locations, items, uri)
  for _, item in ipairs(items) do
    local location = item.location or item
    local range = location.targetSelectionRange or location.selectionRange or location.range
    local kind = vim.lsp.protocol.SymbolKind[item.kind] or 'Symbol'
    table.insert(locations, {
      uri = location.targetUri or location.uri or uri,
      line = range and range.start.line or 0,
      text = item.name and ('%s %s'):format(kind, item.name),
    })
    add_locations(locations, item.children or {}, uri)
  end
end

---@type lsp.Handler
function M.lookup(_, params, context)
  local buf = edits.load_hidden(params.uri)
  if not buf then
    return {}
  end
  local operation, position, query = params.operation, params.position, params.query or ''
  local line = vim.api.nvim_buf_get_lines(buf, position.line, position.line + 1, false)[1] or ''
  local encoding = assert(vim.lsp.get_client_by_id(context.client_id)).offset_encoding
  local byte = vim.str_byteindex(line, encoding, position.character, false)
  local symbols_method = query ~= '' and 'workspace/symbol' or 'textDocument/documentSymbol'
  local deadline = vim.uv.now() + LOOKUP_TIMEOUT_MS
  local results = request_all(other_servers(buf, deadline), {
    buf = buf,
    method = operation == 'symbols' and symbols_method or 'textDocument/' .. operation,
    params = function(client)
      local document = { uri = params.uri }
      if operation == 'symbols' then
        return query ~= '' and { query = query } or { textDocument = document }
      end
      local character = vim.str_utfindex(line, client.offset_encoding, byte, false)
      return {
        textDocument = document,
        position = { line = position.line, character = character },
        context = operation == 'references' and { includeDeclaration = true } or nil,
      }
    end,
  }, deadline)

  local locations = {}
  for _, result in ipairs(results) do
    if operation == 'hover' then
      local lines = vim.lsp.util.convert_input_to_markdown_lines(result.contents)
      local text = table.concat(lines, '\n')
      table.insert(locations, { uri = params.uri, line = position.line, text = text })
    else
      add_locations(locations, vim.islist(result) and result or { result }, params.uri)
    end
  end
  return locations
end

return M

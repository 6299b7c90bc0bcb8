-- Schedules callbacks that are skipped once Neovim is exiting. Neovim still runs queued callbacks
-- after it has unloaded the buffers, and an error in one would hang it at a "More" prompt.
local M = {}

--- Wraps a callback so that it does nothing during exit.
---@param callback function
---@return function
function M.guard(callback)
  return function(...)
    if vim.v.exiting == vim.NIL then
      return callback(...)
    end
    return vim.NIL -- A request handler must return a result.
  end
end

---@param callback function
function M.schedule(callback)
  vim.schedule(M.guard(callback))
end

---@param callback function
---@return function
function M.schedule_wrap(callback)
  return vim.schedule_wrap(M.guard(callback))
end

---@param callback function
---@param delay_ms integer
function M.defer(callback, delay_ms)
  vim.defer_fn(M.guard(callback), delay_ms)
end

--- Sends a request to a language server.
---@param client vim.lsp.Client
---@param method string
---@param params table
---@param on_reply lsp.Handler
---@param buf? integer
function M.request(client, method, params, on_reply, buf)
  client:request(method --[[@as any]], params, M.guard(on_reply), buf)
end

return M

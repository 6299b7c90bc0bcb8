-- Callbacks that do nothing once Neovim is exiting. It still runs those that are queued, after it
-- has unloaded the buffers, and an error in one leaves it waiting for a key at a "More" prompt.
local M = {}

---@param callback function
---@return function
function M.guarded(callback)
  return function(...)
    if vim.v.exiting == vim.NIL then
      return callback(...)
    end
    return vim.NIL -- A request from the server needs some result.
  end
end

---@param callback function
function M.schedule(callback)
  vim.schedule(M.guarded(callback))
end

---@param callback function
---@return function
function M.schedule_wrap(callback)
  return vim.schedule_wrap(M.guarded(callback))
end

---@param callback function
---@param milliseconds integer
function M.defer(callback, milliseconds)
  vim.defer_fn(M.guarded(callback), milliseconds)
end

--- Sends a request to a language server.
---@param client vim.lsp.Client
---@param method string
---@param params table
---@param on_reply lsp.Handler
---@param buf? integer
function M.request(client, method, params, on_reply, buf)
  client:request(method --[[@as any]], params, M.guarded(on_reply), buf)
end

return M

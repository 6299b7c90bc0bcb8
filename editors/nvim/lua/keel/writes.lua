-- Reports the user's writes that `didSave` does not, so that they are not credited to a command.
local server = require('keel.server')

local M = {}

--- The buffers whose next write is not a plain save of a file that the server knows.
---@type table<integer, true>
local unreported = {}

---@param buf integer
function M.on_renamed(buf)
  unreported[buf] = true
end

---@param buf integer
---@param path string
function M.before_write(buf, path)
  if #vim.lsp.get_clients({ name = 'keel', bufnr = buf }) == 0 or not vim.uv.fs_stat(path) then
    unreported[buf] = true
  end
end

---@param buf integer
---@param path string
---@param is_whole_buffer boolean
function M.after_write(buf, path, is_whole_buffer)
  local client = server.ready_client()
  local is_own_file = is_whole_buffer and path == vim.api.nvim_buf_get_name(buf)
  if client and (unreported[buf] or not is_own_file) then
    ---@diagnostic disable-next-line: param-type-mismatch
    client:notify('keel/didWrite', { uri = vim.uri_from_fname(path) })
  end
  if is_own_file then
    unreported[buf] = nil
  end
end

return M

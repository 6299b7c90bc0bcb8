-- The plugin's options. It works without `setup()`.
local M = {}

---@class keel.Options
---@field cmd? string[] How to start the server.
---@field settings? table Keel's settings, as in keel.json.

---@type keel.Options
M.options = { cmd = { 'keel', 'lsp' } }

--- Takes effect when the server next starts.
---@param options? keel.Options
function M.setup(options)
  M.options = vim.tbl_extend('force', M.options, options or {})
end

return M

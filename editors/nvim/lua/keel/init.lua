-- The plugin's public API. Calling `setup()` is optional.
local M = {}

---@class keel.Options
---@field cmd? string[] The command that starts the server.
---@field settings? table Keel's settings, as in keel.json.

---@type keel.Options
M.options = {}

--- Sets the options. They take effect when the server next starts.
---@param options? keel.Options
function M.setup(options)
  M.options = vim.tbl_extend('force', M.options, options or {})
end

--- Returns Keel's status for `%{%...%}` in 'statusline', or '' while no server is running.
---@return string
function M.statusline()
  return require('keel.status').line()
end

return M

-- The plugin's public functions. It works without `setup()`.
local M = {}

---@class keel.Options
---@field cmd? string[] How to start the server.
---@field settings? table Keel's settings, as in keel.json.

---@type keel.Options
M.options = {}

--- Takes effect when the server next starts.
---@param options? keel.Options
function M.setup(options)
  M.options = vim.tbl_extend('force', M.options, options or {})
end

--- What Keel is doing, for `%{%...%}` in 'statusline'. It is empty while no server runs.
---@return string
function M.statusline()
  return require('keel.status').line()
end

return M

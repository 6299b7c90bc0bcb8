-- What the server last said about the current session, and the words for it in a statusline.
local M = {}

---@class keel.Todo
---@field content string
---@field status 'pending'|'in_progress'|'completed'|'cancelled'

--- See `keel/status` in docs/protocol.md.
---@class keel.Status
---@field state 'idle'|'working'|'waiting'
---@field session? string
---@field title? string
---@field activity? string
---@field outcome? 'done'|'cancelled'|'failed'
---@field others? integer
---@field agent? string
---@field model? string
---@field effort? string
---@field usage? string
---@field todos? keel.Todo[]
---@field queued? string[]
---@field jobs? integer
---@field unasked? boolean
---@field problem? { kind: 'key'|'settings', message: string }

---@type keel.Status?
local status

---@param params keel.Status? Nothing, once the server has stopped.
function M.on_status(params)
  local before = status
  status = params
  require('keel.chat').on_status(before)
  vim.api.nvim_exec_autocmds('User', { pattern = 'KeelStatus', modeline = false })
  vim.cmd.redrawstatus({ bang = true })
end

---@return keel.Status?
function M.current()
  return status
end

--- For 'statusline', inside `%{...}`. It is empty while no server runs.
---@return string
function M.line()
  return status and table.concat({ 'Keel ' .. status.state, status.model }, ' · ') or ''
end

return M

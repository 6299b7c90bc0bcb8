-- What the server last said about the current session, and the words for it in a bar.
local M = {}

--- See `keel/status` in docs/protocol.md.
---@class keel.Status
---@field state 'idle'|'working'|'waiting'
---@field session? string
---@field title? string
---@field activity? string
---@field outcome? 'done'|'cancelled'|'failed'
---@field others? string[]
---@field agent? string
---@field model? string
---@field effort? string
---@field usage? string
---@field todos? { content: string, status: string }[]
---@field queued? string[]
---@field steering? integer[]
---@field jobs? integer
---@field unasked? boolean
---@field problem? { kind: 'key'|'settings', message: string }

local STATES = { idle = 'ready', working = 'working', waiting = 'waiting for you' }
local PROBLEMS = { key = 'not connected', settings = 'bad settings' }

---@type keel.Status?
local status

---@param params keel.Status? Nothing, once the server has stopped.
function M.on_status(params)
  local before = status
  status = params
  require('keel.edits').reload_visible()
  require('keel.chat').on_status(before)
  vim.api.nvim_exec_autocmds('User', { pattern = 'KeelStatus', modeline = false })
  vim.cmd.redrawstatus({ bang = true })
end

---@return keel.Status?
function M.current()
  return status
end

--- For 'statusline', inside `%{%...%}`, or for a statusline plugin. Empty while no server runs.
---@return string
function M.line()
  return status and M.join('Keel ' .. M.state(), status.model, status.usage) or ''
end

--- What Keel is doing, in a few words that are safe in a bar.
---@return string
function M.state()
  if not status then
    return 'not running'
  end
  local problem = status.state == 'idle' and status.problem
  local others, jobs = #(status.others or {}), status.jobs or 0
  return M.join(
    problem and PROBLEMS[problem.kind] or STATES[status.state],
    others > 0 and ('%d more running'):format(others),
    jobs > 0 and ('%d %s'):format(jobs, jobs == 1 and 'job' or 'jobs'),
    status.unasked and 'unasked'
  )
end

--- Joins the parts that are there. In a bar, a `%` of theirs could otherwise run code.
---@param ... string|false|nil
---@return string
function M.join(...)
  local parts = {}
  for index = 1, select('#', ...) do
    local part = select(index, ...)
    if part and part ~= '' then
      table.insert(parts, (part:gsub('%c', ' '):gsub('%%', '%%%%')))
    end
  end
  return table.concat(parts, ' · ')
end

return M

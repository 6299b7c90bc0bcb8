-- Holds the latest `keel/status`, and formats it for the statusline and the chat's bars.
local M = {}

local STATE_LABELS = { idle = 'ready', working = 'working', waiting = 'waiting for you' }
local PROBLEM_LABELS = { key = 'not connected', settings = 'bad settings' }
local SANDBOX_LABELS = { on = 'sandbox', off = 'sandbox off', unavailable = 'no sandbox' }

---@type keel.Status?
local status
--- The titles of the sessions that have been current, by session id.
---@type table<string, string?>
local titles = {}

---@param params keel.Status? Nil after the server has stopped.
function M.on_status(params)
  local previous = status
  status = params
  if params and params.session then
    titles[params.session] = params.title or 'Untitled'
  end
  require('keel.edits').reload_visible()
  require('keel.chat').on_status(previous)
  vim.api.nvim_exec_autocmds('User', { pattern = 'KeelStatus', modeline = false })
  vim.cmd.redrawstatus({ bang = true })
end

---@return keel.Status?
function M.current()
  return status
end

--- Returns the title that a session had when it was last current.
---@param session string
---@return string?
function M.title_of(session)
  return titles[session]
end

--- Returns the statusline text, or '' while no server is running.
---@return string
function M.line()
  return status and M.join('Keel ' .. M.state(), status.model, status.usage) or ''
end

--- Returns a short description of what Keel is doing, escaped for a statusline.
---@return string
function M.state()
  if not status then
    return 'not running'
  end
  local problem = status.state == 'idle' and status.problem
  local others, jobs = #(status.others or {}), status.jobs or 0
  return M.join(
    problem and PROBLEM_LABELS[problem.kind] or STATE_LABELS[status.state],
    others > 0 and ('%d more running'):format(others),
    jobs > 0 and ('%d %s'):format(jobs, jobs == 1 and 'job' or 'jobs'),
    status.unasked and 'auto-approve'
  )
end

--- Says whether commands run in a sandbox, once that is known.
---@return string?
function M.sandbox()
  return status and SANDBOX_LABELS[status.sandbox]
end

--- Joins the non-empty parts. It escapes `%`, which could otherwise run code in a statusline.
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

-- Keeping, reverting and undoing the agent's changes, and comparing a file with its text before.
local server = require('keel.server')

local M = {}

M.SCOPES = { 'hunk', 'file', 'turn', 'all' }

--- Some files are restored on disk, and their buffers have to follow.
---@param reversal? { files: string[], prompt: string|vim.NIL|nil }
local function reload(reversal)
  for _, uri in ipairs(reversal and reversal.files or {}) do
    local buf = vim.uri_to_bufnr(uri)
    local is_clean = vim.api.nvim_buf_is_loaded(buf) and not vim.bo[buf].modified
    if is_clean and vim.uv.fs_stat(vim.uri_to_fname(uri)) then
      vim.cmd.checktime(tostring(buf))
    elseif is_clean and #vim.fn.win_findbuf(buf) == 0 then
      vim.api.nvim_buf_delete(buf, {})
    end
  end
  local prompt = reversal and reversal.prompt
  if type(prompt) == 'string' then
    require('keel.chat').set_draft(prompt)
  end
end

--- For a code lens or a code action.
---@param command lsp.Command
function M.run(command)
  server.execute(command.command, command.arguments[1] --[[@as table]], reload)
end

---@param call keel.Call
---@return table argument
---@return string rest
local function chosen(call)
  local scope, rest = call.text:match('^(%S*)%s*(.*)$')
  if scope == 'all' and rest == '' then
    return { all = true }, rest
  elseif scope == 'all' or not vim.list_contains(M.SCOPES, scope) then -- A reason may begin so.
    scope, rest = 'hunk', call.text
  end
  local line = vim.api.nvim_win_get_cursor(0)[1] - 1
  if scope == 'turn' then
    return { session = call.session, uri = call.uri, line = call.uri and line, turn = true }, rest
  end
  return { uri = vim.uri_from_bufnr(0), line = scope == 'hunk' and line or nil }, rest
end

---@param call keel.Call
function M.keep(call)
  local argument, rest = chosen(call)
  if rest ~= '' then
    return vim.notify('Say hunk, file, turn or all.', vim.log.levels.ERROR)
  end
  server.execute('keel.keep', argument)
end

---@param call keel.Call
function M.revert(call)
  local argument, reason = chosen(call)
  argument.reason = reason
  server.execute('keel.revert', argument, reload)
end

---@param call keel.Call
---@return table?
local function undoing(call)
  local what = vim.trim(call.text)
  if what == '' or what == 'files' or what == 'conversation' then
    local files, conversation = what ~= 'conversation', what ~= 'files'
    return { session = call.session, files = files, conversation = conversation }
  end
  vim.notify('Say files or conversation, or nothing for both.', vim.log.levels.ERROR)
end

---@param call keel.Call
function M.undo(call)
  local argument = undoing(call)
  if argument then
    server.execute('keel.undo', argument, reload)
  end
end

---@param call keel.Call
function M.rewind(call)
  local argument = undoing(call)
  if not argument then
    return
  end
  server.execute('keel.prompts', { session = call.session }, function(result)
    if #result.prompts == 0 then
      return vim.notify('There is no prompt to rewind to.')
    end
    local prompts = vim.iter(result.prompts):rev():totable()
    require('keel.ask').choice('Rewind to before:', prompts, function(prompt)
      return vim.fn.strcharpart(prompt.text, 0, 70)
    end, function(prompt)
      argument.session, argument.to = result.session, prompt.position
      server.execute('keel.undo', argument, reload)
    end)
  end)
end

---@param call keel.Call
function M.redo(call)
  server.execute('keel.redo', { session = call.session }, reload)
end

--- The cursor stays in the file. Closing the other window ends the diff.
function M.diff()
  local win, filetype = vim.api.nvim_get_current_win(), vim.bo.filetype
  server.execute('keel.showBefore', { uri = vim.uri_from_bufnr(0), show = false }, function(result)
    local buf = vim.uri_to_bufnr(result.uri)
    if not vim.api.nvim_win_is_valid(win) or vim.fn.bufwinid(buf) ~= -1 then
      return
    end
    local beside = vim.api.nvim_open_win(buf, false, { split = 'left', win = win })
    vim.bo[buf].filetype, vim.bo[buf].bufhidden = filetype, 'wipe'
    vim.fn.win_execute(beside, 'diffthis')
    vim.fn.win_execute(win, 'diffthis')
  end)
end

return M

-- Subcommands that keep, revert, undo and diff the agent's changes.
local server = require('keel.server')

local M = {}

M.SCOPES = { 'hunk', 'file', 'turn', 'all' }

--- Deletes a buffer, and leaves its windows open.
---@param buf integer
local function close_buffer(buf)
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    vim.fn.win_execute(win, 'silent! hide enew')
  end
  pcall(vim.api.nvim_buf_delete, buf, { force = true })
end

--- Reloads the buffers of files that were restored on disk, and closes those of deleted files.
---@param result? keel.RevertResult
function M.update_buffers(result)
  for _, uri in ipairs(result and result.files or {}) do
    local path = vim.uri_to_fname(uri)
    if vim.fn.bufloaded(path) == 1 then
      local buf, exists = vim.uri_to_bufnr(uri), vim.uv.fs_stat(path)
      -- The server empties an unsaved buffer before it deletes the file.
      local is_empty = vim.deep_equal(vim.api.nvim_buf_get_lines(buf, 0, 2, false), { '' })
      if exists and not vim.bo[buf].modified then
        vim.cmd.checktime(tostring(buf))
      elseif not exists and (is_empty or not vim.bo[buf].modified) then
        close_buffer(buf)
      end
    end
  end
end

--- Updates the buffers, and puts the chat's undone prompt in its input.
---@param result? keel.RevertResult
local function on_undone(result)
  M.update_buffers(result)
  local prompt = result and result.prompt
  if result and type(prompt) == 'string' and result.session == require('keel.chat').session() then
    require('keel.chat').restore_drafts({ { text = prompt, images = result.images } })
  end
end

--- Runs a keep, revert or undo command from a code lens or a code action.
---@param command lsp.Command
function M.on_command(command)
  server.execute(command.command, command.arguments[1] --[[@as table]], on_undone)
end

--- Parses a leading hunk, file, turn or all into a command's argument, and returns the other text.
---@param args keel.CommandArgs
---@return table argument
---@return string rest
local function parse_scope(args)
  local scope, rest = args.text:match('^(%S*)%s*(.*)$')
  if scope == 'all' and rest == '' then
    return { all = true }, rest
  elseif scope == 'all' or not vim.list_contains(M.SCOPES, scope) then
    -- The first word belongs to the reason, which may also begin with "all".
    scope, rest = 'hunk', args.text
  end
  local entry = require('keel.hunks').quickfix_entry_at_cursor()
  if entry then
    local hunk = scope ~= 'file' and entry.hunk or nil
    return { uri = entry.uri, hunk = hunk, turn = scope == 'turn' }, rest
  end
  local line = vim.api.nvim_win_get_cursor(0)[1] - 1
  if scope == 'turn' then
    return { session = args.session, uri = args.uri, line = args.uri and line, turn = true }, rest
  end
  return { uri = vim.uri_from_bufnr(0), line = scope == 'hunk' and line or nil }, rest
end

---@param args keel.CommandArgs
function M.keep(args)
  local argument, rest = parse_scope(args)
  if rest ~= '' then
    return vim.notify('Usage: :Keel keep [hunk|file|turn|all]', vim.log.levels.ERROR)
  end
  server.execute('keel.keep', argument)
end

---@param args keel.CommandArgs
function M.revert(args)
  local argument, reason = parse_scope(args)
  argument.reason = reason
  server.execute('keel.revert', argument, on_undone)
end

---@param args keel.CommandArgs
---@return table?
local function parse_undo(args)
  local scope = vim.trim(args.text)
  if scope == '' or scope == 'files' or scope == 'conversation' then
    local files, conversation = scope ~= 'conversation', scope ~= 'files'
    return { session = args.session, files = files, conversation = conversation }
  end
  vim.notify('Expected files or conversation, or nothing for both.', vim.log.levels.ERROR)
end

---@param args keel.CommandArgs
function M.undo(args)
  local argument = parse_undo(args)
  if argument then
    server.execute('keel.undo', argument, on_undone)
  end
end

---@param args keel.CommandArgs
function M.rewind(args)
  local argument = parse_undo(args)
  if not argument then
    return
  end
  server.execute('keel.prompts', { session = args.session }, function(result)
    if #result.prompts == 0 then
      return vim.notify('There is no prompt to rewind to.')
    end
    local prompts = vim.iter(result.prompts):rev():totable()
    require('keel.ui').select('Rewind to before:', prompts, function(prompt)
      return vim.fn.strcharpart(prompt.text, 0, 70)
    end, function(prompt)
      argument.session, argument.to = result.session, prompt.position
      server.execute('keel.undo', argument, on_undone)
    end)
  end)
end

---@param args keel.CommandArgs
function M.redo(args)
  server.execute('keel.redo', { session = args.session }, on_undone)
end

--- Diffs the file against its text before the pending changes. Closing that window ends the diff.
function M.diff()
  local win, filetype = vim.api.nvim_get_current_win(), vim.bo.filetype
  server.execute('keel.showBefore', { uri = vim.uri_from_bufnr(0), show = false }, function(result)
    local buf = vim.uri_to_bufnr(result.uri)
    if not vim.api.nvim_win_is_valid(win) or vim.fn.bufwinid(buf) ~= -1 then
      return
    end
    local diff_win = vim.api.nvim_open_win(buf, false, { split = 'left', win = win })
    vim.bo[buf].filetype, vim.bo[buf].bufhidden = filetype, 'wipe'
    vim.fn.win_execute(diff_win, 'diffthis')
    vim.fn.win_execute(win, 'diffthis')
  end)
end

return M

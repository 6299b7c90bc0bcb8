-- Checks, applies and saves one of Keel's edits in a single step, and says truly what happened.
-- Neovim's own handler answers "applied" to a stale edit, and versions prove nothing: each buffer
-- opens at 0, and its changes reach the server late. So the text itself is compared.
local M = {}

---@param buf integer
---@return string[]
local function lines_of(buf)
  return vim.api.nvim_buf_get_lines(buf, 0, -1, true)
end

--- Of the text with LF line ends, less the final one.
---@param buf integer
---@return string
local function digest(buf)
  local text = table.concat(lines_of(buf), '\n') .. (vim.bo[buf].endofline and '\n' or '')
  return vim.fn.sha256((text:gsub('\r\n', '\n'):gsub('\n$', ''))):sub(1, 32)
end

---@param buf integer
---@return string
local function on_disk(buf)
  local ok, bytes = pcall(vim.fn.readblob, vim.api.nvim_buf_get_name(buf))
  return ok and vim.fn.sha256(vim.base64.encode(bytes)) or ''
end

--- Whether autocommands unpack the file as it is read, as for gzip, and so have to write it too.
---@param buf integer
---@return boolean
local function is_packed(buf)
  local file = io.open(vim.api.nvim_buf_get_name(buf), 'rb')
  local start = file and file:read(1024) or ''
  if file then
    file:close()
  end
  return start:find('%z') ~= nil and not vim.bo[buf].fileencoding:match('^u%a%a%-[1234]')
end

--- So that `u` takes back Keel's edit and the user's typing one at a time.
---@param buf integer
local function end_undo_step(buf)
  vim.api.nvim_buf_call(buf, function()
    vim.cmd('let &l:undolevels = &l:undolevels')
  end)
end

--- An .editorconfig can have a file converted as it is saved. Keel sends a closed file's edit only
--- if it is plain UTF-8 with one kind of line end, and that is how it has to stay.
---@param buf integer
local function keep_format(buf)
  local first_line = vim.fn.readblob(vim.api.nvim_buf_get_name(buf)):match('[^\n]*')
  local options = vim.bo[buf]
  options.fileformat = first_line:sub(-1) == '\r' and 'dos' or 'unix'
  options.fileencoding, options.bomb, options.modified = 'utf-8', false, false
end

--- Whether a buffer would hold the file's bytes as they are: UTF-8, with one kind of line end.
---@param path string
---@return boolean
local function is_plain(path)
  local ok, bytes = pcall(vim.fn.readblob, path)
  if not ok or bytes:find('%z') or vim.startswith(bytes, '\239\187\191') then
    return false
  end
  local is_mixed = bytes:find('\r') and bytes:gsub('\r\n', ''):find('[\r\n]')
  local wide = vim.iconv(bytes, 'utf-8', 'utf-16le') -- Only valid UTF-8 comes back the same.
  return not is_mixed and wide ~= nil and vim.iconv(wide, 'utf-16le', 'utf-8') == bytes
end

--- Loads a file without showing it, so that other language servers attach. A missing file stays
--- closed, and so does one that is not plain, which Keel edits on disk.
---@param uri string
---@return integer? buf
---@return boolean was_loaded
function M.load(uri)
  local path = vim.uri_to_fname(uri)
  if vim.fn.bufloaded(path) == 1 then
    local buf = vim.uri_to_bufnr(uri)
    if #vim.fn.win_findbuf(buf) == 0 and not vim.bo[buf].modified and vim.uv.fs_stat(path) then
      vim.cmd.checktime(tostring(buf)) -- Nothing else reloads it after a command has changed it.
    end
    return buf, true
  elseif not is_plain(path) then
    return nil, false
  end
  local buf = vim.uri_to_bufnr(uri)
  pcall(vim.fn.bufload, buf) -- It reports another Neovim's swap file, but loads all the same.
  keep_format(buf)
  return buf, false
end

--- Keel changes some open files on disk. Typing in a buffer that still has the old text would
--- end in a conflict, and Neovim looks at the disk only when it gains the focus.
function M.reload_visible()
  for _, win in ipairs(vim.api.nvim_list_wins()) do
    local buf = vim.api.nvim_win_get_buf(win)
    local autoread = vim.F.if_nil(vim.bo[buf].autoread, vim.go.autoread)
    if autoread and not vim.bo[buf].modified and vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) then
      pcall(vim.cmd.checktime, tostring(buf)) -- The command-line window does not allow it.
    end
  end
end

--- Remembers the file as the buffer read or wrote it. A server that starts later cannot know that.
---@param buf integer
function M.note_disk(buf)
  vim.b[buf].keel_disk = on_disk(buf)
end

--- Without autocommands, since formatters hook in both before and after a write.
---@param buf integer
---@return string? problem
local function write(buf)
  if (vim.b[buf].keel_disk or on_disk(buf)) ~= on_disk(buf) then
    return 'it has changed on disk since it was read; reload it, or save it yourself'
  end
  local fixes_end = vim.bo[buf].fixendofline
  vim.bo[buf].fixendofline = false
  local ok, problem = pcall(vim.api.nvim_buf_call, buf, function()
    -- The disk's text has been compared, so the bang only skips a question about its timestamp.
    local command = vim.bo[buf].readonly and 'write ++p' or 'write! ++p'
    vim.cmd((is_packed(buf) and 'silent ' or 'silent noautocmd ') .. command)
  end)
  vim.bo[buf].fixendofline = fixes_end
  if not ok or vim.bo[buf].modified then
    return ok and 'it was not written' or tostring(problem):match('E%d+:[^\n]*') or 'it failed'
  end
  M.note_disk(buf)
  for _, client in ipairs(vim.lsp.get_clients({ bufnr = buf, method = 'textDocument/didSave' })) do
    local wanted = vim.tbl_get(client.server_capabilities, 'textDocumentSync', 'save')
    local with_text = type(wanted) == 'table' and wanted.includeText
    client:notify('textDocument/didSave', {
      textDocument = { uri = vim.uri_from_bufnr(buf) },
      text = with_text and table.concat(lines_of(buf), '\n') .. '\n' or nil,
    })
  end
end

---@param buf integer
---@param edits lsp.TextEdit[]
---@param encoding 'utf-8'|'utf-16'|'utf-32'
---@param expected string The digest of the result.
---@return boolean
local function change(buf, edits, encoding, expected)
  local lines, was_modified, had_end = lines_of(buf), vim.bo[buf].modified, vim.bo[buf].endofline
  vim.lsp.util.apply_text_edits(edits, buf, encoding)
  -- A line end that is added to an empty file, or to one without, comes out as a blank line.
  local ends_blank = vim.api.nvim_buf_get_lines(buf, -2, -1, true)[1] == ''
  if ends_blank and (not had_end or digest(buf) ~= expected) then
    vim.api.nvim_buf_set_lines(buf, -2, -1, true, {})
    vim.bo[buf].endofline = true
  end
  if digest(buf) == expected then
    return true
  end
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  vim.bo[buf].endofline, vim.bo[buf].modified = had_end, was_modified
  return false
end

--- Neovim saves a character that the buffer's encoding lacks as a question mark.
---@param buf integer
---@param edits lsp.TextEdit[]
---@return boolean
local function can_encode(buf, edits)
  local encoding = vim.bo[buf].fileencoding
  if encoding == '' or vim.startswith(encoding, 'utf-') or vim.startswith(encoding, 'ucs-') then
    return true
  end
  return vim.iter(edits):all(function(edit)
    local bytes = vim.iconv(edit.newText, 'utf-8', encoding)
    return bytes ~= nil and vim.iconv(bytes, encoding, 'utf-8') == edit.newText
  end)
end

---@param reason string
---@return lsp.ApplyWorkspaceEditResult
local function refused(reason)
  return { applied = false, failureReason = reason }
end

---@type lsp.Handler
function M.apply(_, params, context)
  local changes, guard = params.edit.documentChanges, params.keel
  local edit, is_new = changes[#changes], changes[1].kind == 'create'
  if is_new and vim.uv.fs_lstat(vim.uri_to_fname(edit.textDocument.uri)) then
    return refused('the file exists')
  end
  local buf = vim.uri_to_bufnr(edit.textDocument.uri)
  local was_loaded = vim.api.nvim_buf_is_loaded(buf)
  pcall(vim.fn.bufload, buf) -- It reports another Neovim's swap file, but loads all the same.
  vim.bo[buf].buflisted = true
  if not vim.bo[buf].modifiable then
    return refused('the buffer is not modifiable')
  end
  if digest(buf) ~= (is_new and vim.fn.sha256(''):sub(1, 32) or guard.before) then
    return refused('the buffer holds other text; read it again')
  end
  local client = assert(vim.lsp.get_client_by_id(context.client_id))
  if not was_loaded and not is_new then
    keep_format(buf)
  end
  if not can_encode(buf, edit.edits) then
    local reason = 'the buffer is saved as %s, which cannot hold that text; save the file first'
    return refused(reason:format(vim.bo[buf].fileencoding))
  end
  end_undo_step(buf)
  local is_changed = change(buf, edit.edits, client.offset_encoding, guard.after)
  end_undo_step(buf)
  if not is_changed then
    return refused('the buffer cannot hold that text')
  end
  local problem = guard.save and write(buf)
  if problem then
    local name = vim.api.nvim_buf_get_name(buf)
    vim.notify(('Keel cannot save its edit of %s: %s'):format(name, problem), vim.log.levels.WARN)
  end
  return { applied = true }
end

---@type lsp.Handler
function M.save(_, params)
  local problem = write(vim.uri_to_bufnr(params.uri))
  if problem then
    return nil, vim.lsp.rpc_response_error(vim.lsp.protocol.ErrorCodes.InternalError, problem)
  end
  return vim.NIL
end

return M

-- Applies and saves the server's edits. Each edit carries hashes of the text before and after it,
-- so an edit that is based on outdated text is rejected. Neovim's own handler would report such an
-- edit as applied. Document versions cannot detect it either, because every buffer starts at
-- version 0 and its changes reach the server late.
local M = {}

---@param buf integer
---@return string[]
local function lines_of(buf)
  return vim.api.nvim_buf_get_lines(buf, 0, -1, true)
end

--- Must match the server's hash, which ignores line ending style and the final newline.
---@param buf integer
---@return string
local function hash_buffer(buf)
  local text = table.concat(lines_of(buf), '\n') .. (vim.bo[buf].endofline and '\n' or '')
  return vim.fn.sha256((text:gsub('\r\n', '\n'):gsub('\n$', ''))):sub(1, 32)
end

---@param buf integer
---@return string
local function hash_file(buf)
  local ok, bytes = pcall(vim.fn.readblob, vim.api.nvim_buf_get_name(buf))
  return ok and vim.fn.sha256(vim.base64.encode(bytes)) or ''
end

--- Returns true if autocommands decompress the file on read, as for gzip. They must write it too.
---@param buf integer
---@return boolean
local function is_compressed(buf)
  local file = io.open(vim.api.nvim_buf_get_name(buf), 'rb')
  local head = file and file:read(1024) or ''
  if file then
    file:close()
  end
  return head:find('%z') ~= nil and not vim.bo[buf].fileencoding:match('^u%a%a%-[1234]')
end

--- Makes Keel's edit an undo step separate from the user's typing.
---@param buf integer
local function end_undo_step(buf)
  vim.api.nvim_buf_call(buf, function()
    vim.cmd('let &l:undolevels = &l:undolevels')
  end)
end

--- Stops an .editorconfig from converting the file on save. The server edits an unopened file
--- through Neovim only if it is UTF-8 with consistent line endings, and it must stay that way.
---@param buf integer
local function preserve_file_format(buf)
  local first_line = vim.fn.readblob(vim.api.nvim_buf_get_name(buf)):match('[^\n]*')
  local options = vim.bo[buf]
  options.fileformat = first_line:sub(-1) == '\r' and 'dos' or 'unix'
  options.fileencoding, options.bomb, options.modified = 'utf-8', false, false
end

--- Returns true if the file is UTF-8 with consistent line endings, so a buffer keeps its exact
--- bytes.
---@param path string
---@return boolean
local function is_plain_utf8(path)
  local ok, bytes = pcall(vim.fn.readblob, path)
  if not ok or bytes:find('%z') or vim.startswith(bytes, '\239\187\191') then
    return false
  end
  local has_mixed_endings = bytes:find('\r') and bytes:gsub('\r\n', ''):find('[\r\n]')
  local utf16 = vim.iconv(bytes, 'utf-8', 'utf-16le') -- Only valid UTF-8 survives a round trip.
  return not has_mixed_endings and utf16 ~= nil and vim.iconv(utf16, 'utf-16le', 'utf-8') == bytes
end

--- Loads a file into a hidden buffer, so that other language servers attach to it. Returns nil for
--- a file that is missing or not plain UTF-8. The server edits those on disk.
---@param uri string
---@return integer? buf
---@return boolean was_loaded
function M.load_hidden(uri)
  local path = vim.uri_to_fname(uri)
  if vim.fn.bufloaded(path) == 1 then
    local buf = vim.uri_to_bufnr(uri)
    if #vim.fn.win_findbuf(buf) == 0 and not vim.bo[buf].modified and vim.uv.fs_stat(path) then
      vim.cmd.checktime(tostring(buf)) -- A shell command may have changed the hidden file.
    end
    return buf, true
  elseif not is_plain_utf8(path) then
    return nil, false
  end
  local buf = vim.uri_to_bufnr(uri)
  pcall(vim.fn.bufload, buf) -- Another Neovim's swap file raises an error, but the file loads.
  preserve_file_format(buf)
  return buf, false
end

--- Reloads a buffer whose file has changed on disk, if that loses nothing and `autoread` is on.
---@param buf integer
---@return boolean is_current False if it was left alone.
function M.reload(buf)
  local autoread = vim.F.if_nil(vim.bo[buf].autoread, vim.go.autoread)
  if autoread and not vim.bo[buf].modified and vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) then
    return (pcall(vim.cmd.checktime, tostring(buf))) -- The command-line window does not allow it.
  end
  return false
end

--- Reloads the visible buffers whose files the server has changed on disk. Typing in an outdated
--- buffer would cause a conflict, and Neovim checks the disk only when it gains the focus.
function M.reload_visible()
  for _, win in ipairs(vim.api.nvim_list_wins()) do
    M.reload(vim.api.nvim_win_get_buf(win))
  end
end

--- Returns true if the file has changed since the buffer read it or wrote it.
---@param buf integer
---@return boolean
function M.is_outdated(buf)
  return vim.b[buf].keel_disk ~= nil and vim.b[buf].keel_disk ~= hash_file(buf)
end

--- Records the file's hash at each read and write, so that `write` can detect an outside change.
---@param buf integer
function M.remember_disk_hash(buf)
  vim.b[buf].keel_disk = hash_file(buf)
end

--- Saves the buffer without autocommands, because formatters run both before and after a write.
---@param buf integer
---@return string? err
local function write(buf)
  if M.is_outdated(buf) then
    return 'it has changed on disk since it was read; reload it, or save it yourself'
  end
  local fixendofline = vim.bo[buf].fixendofline
  vim.bo[buf].fixendofline = false
  local ok, err = pcall(vim.api.nvim_buf_call, buf, function()
    -- The contents were compared above, so the bang only skips a prompt about the timestamp.
    local command = vim.bo[buf].readonly and 'write ++p' or 'write! ++p'
    vim.cmd((is_compressed(buf) and 'silent ' or 'silent noautocmd ') .. command)
  end)
  vim.bo[buf].fixendofline = fixendofline
  if not ok or vim.bo[buf].modified then
    return ok and 'it was not written' or tostring(err):match('E%d+:[^\n]*') or 'it failed'
  end
  M.remember_disk_hash(buf)
  for _, client in ipairs(vim.lsp.get_clients({ bufnr = buf, method = 'textDocument/didSave' })) do
    local save_options = vim.tbl_get(client.server_capabilities, 'textDocumentSync', 'save')
    local with_text = type(save_options) == 'table' and save_options.includeText
    client:notify('textDocument/didSave', {
      textDocument = { uri = vim.uri_from_bufnr(buf) },
      text = with_text and table.concat(lines_of(buf), '\n') .. '\n' or nil,
    })
  end
end

--- Applies the edits. If the result has the wrong hash, it restores the buffer and returns false.
---@param buf integer
---@param edits lsp.TextEdit[]
---@param encoding 'utf-8'|'utf-16'|'utf-32'
---@param expected string The hash that the result must have.
---@return boolean
local function apply_text_edits(buf, edits, encoding, expected)
  local lines, was_modified, had_eol = lines_of(buf), vim.bo[buf].modified, vim.bo[buf].endofline
  vim.lsp.util.apply_text_edits(edits, buf, encoding)
  -- Adding a final newline to a file that has none produces an extra blank line.
  local ends_blank = vim.api.nvim_buf_get_lines(buf, -2, -1, true)[1] == ''
  if ends_blank and (not had_eol or hash_buffer(buf) ~= expected) then
    vim.api.nvim_buf_set_lines(buf, -2, -1, true, {})
    vim.bo[buf].endofline = true
  end
  if hash_buffer(buf) == expected then
    return true
  end
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  vim.bo[buf].endofline, vim.bo[buf].modified = had_eol, was_modified
  return false
end

--- Returns false if the edits have a character that Neovim would save as a question mark.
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
local function rejection(reason)
  return { applied = false, failureReason = reason }
end

---@type lsp.Handler
function M.apply(_, params, context)
  local changes, checks = params.edit.documentChanges, params.keel
  local edit, is_new = changes[#changes], changes[1].kind == 'create'
  if is_new and vim.uv.fs_lstat(vim.uri_to_fname(edit.textDocument.uri)) then
    return rejection('the file exists')
  end
  local buf = vim.uri_to_bufnr(edit.textDocument.uri)
  local was_loaded = vim.api.nvim_buf_is_loaded(buf)
  pcall(vim.fn.bufload, buf) -- Another Neovim's swap file raises an error, but the file loads.
  vim.bo[buf].buflisted = true
  if not vim.bo[buf].modifiable then
    return rejection('the buffer is not modifiable')
  end
  if hash_buffer(buf) ~= (is_new and vim.fn.sha256(''):sub(1, 32) or checks.before) then
    return rejection('the buffer holds other text; read it again')
  end
  local client = assert(vim.lsp.get_client_by_id(context.client_id))
  if not was_loaded and not is_new then
    preserve_file_format(buf)
  end
  if not can_encode(buf, edit.edits) then
    local reason = 'the buffer is saved as %s, which cannot hold that text; save the file first'
    return rejection(reason:format(vim.bo[buf].fileencoding))
  end
  end_undo_step(buf)
  local is_changed = apply_text_edits(buf, edit.edits, client.offset_encoding, checks.after)
  end_undo_step(buf)
  if not is_changed then
    return rejection('the buffer cannot hold that text')
  end
  require('keel.actions').on_edit_applied(buf)
  local err = checks.save and write(buf)
  if err then
    local name = vim.api.nvim_buf_get_name(buf)
    vim.notify(('Keel cannot save its edit of %s: %s'):format(name, err), vim.log.levels.WARN)
  end
  return { applied = true }
end

---@type lsp.Handler
function M.save(_, params)
  local err = write(vim.uri_to_bufnr(params.uri))
  if err then
    return nil, vim.lsp.rpc_response_error(vim.lsp.protocol.ErrorCodes.InternalError, err)
  end
  return vim.NIL
end

return M

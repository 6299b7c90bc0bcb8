-- Shows `keel:` documents, such as transcripts, in read-only buffers that the server keeps updated.
local async = require('keel.async')
local server = require('keel.server')

local M = {}

--- Replaces only the lines that differ. In a transcript, a cursor at the end stays at the end.
---@param buf integer
---@param text string
local function set_text(buf, text)
  local old, new = vim.api.nvim_buf_get_lines(buf, 0, -1, true), vim.split(text, '\r?\n')
  if #new > 1 and new[#new] == '' then
    table.remove(new)
  end
  local common_lines = 0
  while old[common_lines + 1] and old[common_lines + 1] == new[common_lines + 1] do
    common_lines = common_lines + 1
  end
  local windows_at_end = vim.tbl_filter(function(win)
    return vim.api.nvim_win_get_cursor(win)[1] == #old
  end, M.transcript_session(buf) and vim.fn.win_findbuf(buf) or {})
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, common_lines, -1, true, vim.list_slice(new, common_lines + 1))
  vim.bo[buf].modifiable = false
  for _, win in ipairs(windows_at_end) do
    vim.api.nvim_win_set_cursor(win, { #new, 0 })
  end
end

---@param buf integer
local function load(buf)
  local params = { uri = vim.api.nvim_buf_get_name(buf) }
  server.when_ready(function(client)
    async.request(client, 'workspace/textDocumentContent', params, function(err, result)
      if vim.api.nvim_buf_is_loaded(buf) then
        set_text(buf, err and err.message or result.text)
        if M.transcript_session(buf) then
          vim.lsp.buf_attach_client(buf, client.id) -- This enables hover on context updates.
        end
      end
    end)
  end)
end

---@param buf integer
---@return boolean
local function is_document(buf)
  return vim.startswith(vim.api.nvim_buf_get_name(buf), 'keel://')
end

--- Returns true for a file's text before its pending changes, which `:Keel diff` shows.
---@param buf integer
---@return boolean
local function is_original_text(buf)
  return vim.api.nvim_buf_get_name(buf):match('^keel:///%w+/before/') ~= nil
end

--- Opens the document link on the cursor's line.
local function follow_link()
  local line = vim.api.nvim_win_get_cursor(0)[1] - 1
  local params = { textDocument = { uri = vim.api.nvim_buf_get_name(0) } }
  server.when_ready(function(client)
    async.request(client, 'textDocument/documentLink', params, function(_, links)
      for _, link in ipairs(links or {}) do
        if link.range.start.line == line then
          return M.show(link.target, true)
        end
      end
      vim.notify('There is no link on this line.')
    end)
  end)
end

--- Returns the session id if the buffer shows a transcript.
---@param buf integer
---@return string?
function M.transcript_session(buf)
  return vim.api.nvim_buf_get_name(buf):match('^keel:///(%w+)/transcript%.md$')
end

--- Handles `BufReadCmd` for `keel://` buffers.
---@param buf integer
function M.read(buf)
  local options = vim.bo[buf]
  options.buftype, options.swapfile, options.modeline = 'nofile', false, false
  options.undolevels, options.modifiable = -1, false
  local filetypes = { md = 'markdown', json = 'json' }
  options.filetype = filetypes[vim.api.nvim_buf_get_name(buf):match('%.(%a+)$')] or ''
  if options.filetype == 'markdown' and not is_original_text(buf) then
    vim.keymap.set('n', '<CR>', follow_link, { buffer = buf, desc = "Open this line's link" })
  end
  load(buf)
end

--- Shows a document or a file. Documents share one side window, and files open in a normal one.
---@param uri string
---@param take_focus boolean
---@param line? number The 1-based line to put the cursor on.
function M.show(uri, take_focus, line)
  local buf = vim.uri_to_bufnr(uri)
  local win = vim.fn.bufwinid(buf)
  if win == -1 then
    win = vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(candidate)
      local shown = vim.api.nvim_win_get_buf(candidate)
      local is_side_window = is_document(shown) and not is_original_text(shown)
      local is_file_window = vim.bo[shown].buftype == '' and not vim.wo[candidate].winfixbuf
      return is_document(buf) and is_side_window or server.is_file(buf) and is_file_window
    end)
    if win then
      vim.api.nvim_win_call(win, function()
        vim.cmd.buffer({ buf, mods = { hide = true } }) -- This adds a jump, so CTRL-O goes back.
      end)
    else
      win = vim.api.nvim_open_win(buf, false, { split = 'right', win = -1 })
    end
  end
  if M.transcript_session(buf) then
    local options = vim.wo[win][0]
    options.wrap, options.linebreak, options.breakindent = true, true, true
    options.number, options.relativenumber, options.conceallevel = false, false, 2
  end
  if server.is_file(buf) then
    vim.bo[buf].buflisted = true
  end
  if line then
    vim.api.nvim_win_call(win, function()
      vim.cmd(('normal! %dG^zv'):format(math.min(line, vim.fn.line('$'))))
    end)
  end
  if take_focus then
    vim.api.nvim_set_current_win(win)
  end
end

---@type lsp.Handler
function M.show_document(_, params)
  local line = params.selection and params.selection.start.line + 1
  M.show(params.uri, params.takeFocus == true, line)
  return { success = true }
end

---@param uri? string Reloads every document if nil.
local function reload(uri)
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    local matches = not uri or vim.api.nvim_buf_get_name(buf) == uri
    if matches and is_document(buf) and vim.api.nvim_buf_is_loaded(buf) then
      load(buf)
    end
  end
end

---@type lsp.Handler
function M.refresh(_, params)
  reload(params.uri)
  return vim.NIL
end

--- Call this after a restart, because a new server updates only the documents that it has served.
function M.reload_all()
  reload()
end

return M

-- `keel:` documents as read-only buffers, which the server keeps current.
local later = require('keel.later')
local server = require('keel.server')

local M = {}

--- Replaces only what differs, and keeps a cursor that was at the end there.
---@param buf integer
---@param text string
local function fill(buf, text)
  local old, new = vim.api.nvim_buf_get_lines(buf, 0, -1, true), vim.split(text, '\r?\n')
  if #new > 1 and new[#new] == '' then
    table.remove(new)
  end
  local same = 0
  while old[same + 1] and old[same + 1] == new[same + 1] do
    same = same + 1
  end
  local following = vim.tbl_filter(function(win)
    return vim.api.nvim_win_get_cursor(win)[1] == #old
  end, M.session_of(buf) and vim.fn.win_findbuf(buf) or {})
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, same, -1, true, vim.list_slice(new, same + 1))
  vim.bo[buf].modifiable = false
  for _, win in ipairs(following) do
    vim.api.nvim_win_set_cursor(win, { #new, 0 })
  end
end

---@param buf integer
local function load(buf)
  local params = { uri = vim.api.nvim_buf_get_name(buf) }
  server.when_ready(function(client)
    later.request(client, 'workspace/textDocumentContent', params, function(err, result)
      if vim.api.nvim_buf_is_loaded(buf) then
        fill(buf, err and err.message or result.text)
        if M.session_of(buf) then
          vim.lsp.buf_attach_client(buf, client.id) -- For hover on its marks.
        end
      end
    end)
  end)
end

---@param buf integer
---@return boolean
local function is_page(buf)
  return vim.startswith(vim.api.nvim_buf_get_name(buf), 'keel://')
end

---@param buf integer
---@return boolean
local function is_text_before(buf)
  return vim.api.nvim_buf_get_name(buf):match('^keel:///%w+/before/') ~= nil
end

--- Opens what the server links to from the cursor's line.
local function follow_link()
  local line = vim.api.nvim_win_get_cursor(0)[1] - 1
  local params = { textDocument = { uri = vim.api.nvim_buf_get_name(0) } }
  server.when_ready(function(client)
    later.request(client, 'textDocument/documentLink', params, function(_, links)
      for _, link in ipairs(links or {}) do
        if link.range.start.line == line then
          return M.show(link.target, true)
        end
      end
      vim.notify('There is no link on this line.')
    end)
  end)
end

--- The session whose transcript a buffer shows.
---@param buf integer
---@return string?
function M.session_of(buf)
  return vim.api.nvim_buf_get_name(buf):match('^keel:///(%w+)/transcript%.md$')
end

--- For `BufReadCmd`.
---@param buf integer
function M.read(buf)
  local options = vim.bo[buf]
  options.buftype, options.swapfile, options.modeline = 'nofile', false, false
  options.undolevels, options.modifiable = -1, false
  local filetypes = { md = 'markdown', json = 'json' }
  options.filetype = filetypes[vim.api.nvim_buf_get_name(buf):match('%.(%a+)$')] or ''
  if options.filetype == 'markdown' and not is_text_before(buf) then
    vim.keymap.set('n', '<CR>', follow_link, { buffer = buf, desc = "Open this line's link" })
  end
  load(buf)
end

--- Pages share one window at the side, and a file goes to one of the others.
---@param uri string
---@param take_focus boolean
---@param line? number Where to put the cursor, from 1.
function M.show(uri, take_focus, line)
  local buf = vim.uri_to_bufnr(uri)
  local win = vim.fn.bufwinid(buf)
  if win == -1 then
    win = vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(each)
      local shown = vim.api.nvim_win_get_buf(each)
      local is_at_side = is_page(shown) and not is_text_before(shown)
      local is_for_files = vim.bo[shown].buftype == '' and not vim.wo[each].winfixbuf
      return is_page(buf) and is_at_side or server.is_file(buf) and is_for_files
    end)
    if win then
      vim.api.nvim_win_call(win, function()
        vim.cmd.buffer({ buf, mods = { hide = true } }) -- It leaves a jump, for CTRL-O.
      end)
    else
      win = vim.api.nvim_open_win(buf, false, { split = 'right', win = -1 })
    end
  end
  if M.session_of(buf) then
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

---@param uri? string Without it, all of them.
local function reload(uri)
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    local is_meant = not uri or vim.api.nvim_buf_get_name(buf) == uri
    if is_meant and is_page(buf) and vim.api.nvim_buf_is_loaded(buf) then
      load(buf)
    end
  end
end

---@type lsp.Handler
function M.refresh(_, params)
  reload(params.uri)
  return vim.NIL
end

--- A new server refreshes only what has been read from it.
function M.reload_all()
  reload()
end

return M

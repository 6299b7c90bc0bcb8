-- Completes `@` and `/` in the chat's input, using Neovim's built-in popup menu.
local server = require('keel.server')

local M = {}

--- The text of the last request. Opening the menu fires a change event, which must not repeat it.
---@type string?
local last_query

---@return string
local function text_before_cursor()
  local line, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat(vim.api.nvim_buf_get_text(0, 0, 0, line - 1, column, {}), '\n')
end

local function complete()
  local buf, text = vim.api.nvim_get_current_buf(), text_before_cursor()
  local is_choosing = vim.fn.complete_info({ 'selected' }).selected ~= -1
  if text == last_query or is_choosing then
    return
  end
  last_query = text
  if not (text:match('@%S*$') or text:match('^%s*/%S*$')) then
    return
  end
  server.execute('keel.complete', { text = text }, function(completions)
    local is_typing = vim.api.nvim_get_current_buf() == buf and vim.fn.mode() == 'i'
    if not (is_typing and text_before_cursor() == text) then
      return
    end
    local candidates = vim.tbl_map(function(item)
      return {
        word = item.insert,
        abbr = item.label,
        kind = item.kind,
        menu = item.detail,
        equal = 1, -- Do not filter: the server's matches need not begin with the typed text.
      }
    end, completions.items or {})
    vim.fn.complete(vim.fn.col('.') - #(completions.replaces or ''), candidates)
  end)
end

---@param buf integer
function M.attach(buf)
  vim.bo[buf].completeopt = 'menuone,noselect'
  local changes = { 'TextChangedI', 'TextChangedP' }
  vim.api.nvim_create_autocmd(changes, { buffer = buf, callback = complete })
  vim.api.nvim_create_autocmd('InsertLeave', {
    buffer = buf,
    callback = function()
      last_query = nil
    end,
  })
end

return M

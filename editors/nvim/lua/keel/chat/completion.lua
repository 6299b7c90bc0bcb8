-- Offers the server's candidates for `@` and `/` in the built-in popup.
local server = require('keel.server')

local M = {}

--- What was last asked about. Opening the popup counts as a change, and must not ask again.
---@type string?
local asked

---@return string
local function up_to_cursor()
  local line, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat(vim.api.nvim_buf_get_text(0, 0, 0, line - 1, column, {}), '\n')
end

local function offer()
  local buf, text = vim.api.nvim_get_current_buf(), up_to_cursor()
  local is_choosing = vim.fn.complete_info({ 'selected' }).selected ~= -1
  if text == asked or is_choosing then
    return
  end
  asked = text
  if not (text:match('@%S*$') or text:match('^%s*/%S*$')) then
    return
  end
  server.execute('keel.complete', { text = text }, function(found)
    local is_typing = vim.api.nvim_get_current_buf() == buf and vim.fn.mode() == 'i'
    if not (is_typing and up_to_cursor() == text) then
      return
    end
    local candidates = vim.tbl_map(function(item)
      return {
        word = item.insert,
        abbr = item.label,
        kind = item.kind,
        menu = item.detail,
        equal = 1, -- The server's choice need not begin with what was typed.
      }
    end, found.items or {})
    vim.fn.complete(vim.fn.col('.') - #(found.replaces or ''), candidates)
  end)
end

---@param buf integer
function M.attach(buf)
  vim.bo[buf].completeopt = 'menuone,noselect'
  local changes = { 'TextChangedI', 'TextChangedP' }
  vim.api.nvim_create_autocmd(changes, { buffer = buf, callback = offer })
  vim.api.nvim_create_autocmd('InsertLeave', {
    buffer = buf,
    callback = function()
      asked = nil
    end,
  })
end

return M

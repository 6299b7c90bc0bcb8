-- Enables code lenses in the files where Keel has some, and keeps them up to date.
local async = require('keel.async')

local M = {}

---@param buf integer
local function redraw(buf)
  local codelens, filter = vim.lsp.codelens, { bufnr = buf }
  if vim.fn.has('nvim-0.12') == 0 then
    codelens.refresh(filter) ---@diagnostic disable-line: deprecated
  elseif not vim.b[buf].keel_lenses or codelens.is_enabled(filter) then
    -- Toggle them, because Neovim ignores a refresh once the buffer has been edited. Lenses that
    -- the user has disabled stay disabled.
    codelens.enable(false, filter)
    codelens.enable(true, filter)
  end
end

---@param client vim.lsp.Client
---@param buf integer
function M.update(client, buf)
  local params = { textDocument = { uri = vim.uri_from_bufnr(buf) } }
  async.request(client, 'textDocument/codeLens', params, function(_, lenses)
    if not (lenses and vim.lsp.buf_is_attached(buf, client.id)) then
      return
    end
    if not vim.deep_equal(lenses, vim.b[buf].keel_lenses or {}) then
      redraw(buf)
      vim.b[buf].keel_lenses = lenses
    end
  end, buf)
end

--- Refreshes the lenses after typing. Neovim 0.12 does this by itself.
---@param buf integer
function M.on_text_changed(buf)
  local client = vim.lsp.get_clients({ name = 'keel', bufnr = buf })[1]
  if client and vim.b[buf].keel_lenses and vim.fn.has('nvim-0.12') == 0 then
    M.update(client, buf)
  end
end

---@type lsp.Handler
function M.refresh(_, _, context)
  local client = assert(vim.lsp.get_client_by_id(context.client_id))
  for buf in pairs(client.attached_buffers) do
    M.update(client, buf)
  end
  return vim.NIL
end

return M

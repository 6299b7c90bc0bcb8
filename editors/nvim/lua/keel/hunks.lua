-- Draws the pending hunks in their buffers: new lines highlighted, old ones as virtual lines.
local later = require('keel.later')
local server = require('keel.server')

local M = {}

--- See `keel.changes` in docs/protocol.md.
---@class keel.Hunk
---@field line integer From 0.
---@field count integer
---@field old string[]
---@field edited? boolean

---@class keel.ChangedFile
---@field uri string
---@field kind 'changed'|'created'|'deleted'
---@field hunks keel.Hunk[]

local SETTLE_MILLISECONDS = 200

local namespace = vim.api.nvim_create_namespace('keel.hunks')
--- Only the answer to the latest request is drawn.
local requests = 0
--- The buffers that have had hunks. Even `u` or CTRL-R can end one there, or bring it back.
---@type table<integer, true>
local drawn = {}

--- Virtual lines have no tab stops, and their highlight ends with their text.
---@param text string
---@param tabstop integer
---@return table[] chunks
local function as_row(text, tabstop)
  local row, pieces = '', vim.split(text:gsub('%z', '^@'), '\t')
  for index, piece in ipairs(pieces) do
    row = row .. vim.fn.strtrans(piece)
    if index < #pieces then
      row = row .. (' '):rep(tabstop - vim.api.nvim_strwidth(row) % tabstop)
    end
  end
  local indent, words = row:match('^( *)(.*)$')
  return {
    { indent, 'KeelRemoved' },
    { words, { 'KeelRemoved', '@markup.strikethrough' } }, -- Some schemes give it no background.
    { (' '):rep(vim.o.columns), 'KeelRemoved' },
  }
end

---@param buf integer
---@param hunk keel.Hunk
local function draw(buf, hunk)
  local length = vim.api.nvim_buf_line_count(buf)
  local row = math.min(hunk.line, length - 1)
  if hunk.count > 0 then
    vim.api.nvim_buf_set_extmark(buf, namespace, row, 0, {
      end_row = hunk.line + hunk.count,
      strict = false,
      hl_group = 'KeelAdded',
      hl_eol = true,
      priority = 10, -- Under the syntax colours.
    })
  end
  if #hunk.old > 0 then
    vim.api.nvim_buf_set_extmark(buf, namespace, row, 0, {
      virt_lines_above = hunk.line < length,
      virt_lines = vim.tbl_map(function(text)
        return as_row(text, vim.bo[buf].tabstop)
      end, hunk.old),
    })
  end
end

--- Neovim does not scroll to virtual lines above the first line by itself.
---@param win integer
local function reveal_top(win)
  vim.api.nvim_win_call(win, function()
    if vim.fn.line('w0') == 1 then
      local above = vim.api.nvim_win_text_height(win, { end_row = 0 }).fill
      local room = vim.fn.winheight(0) - vim.fn.line('.') - vim.o.scrolloff
      vim.fn.winrestview({ topfill = math.max(0, math.min(above, room)) })
    end
  end)
end

---@param files keel.ChangedFile[]
function M.show(files)
  for buf in pairs(drawn) do
    if vim.api.nvim_buf_is_loaded(buf) then
      vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
    else
      drawn[buf] = nil
    end
  end
  for _, file in ipairs(files) do
    if vim.fn.bufloaded(vim.uri_to_fname(file.uri)) == 1 then
      local buf = vim.uri_to_bufnr(file.uri)
      drawn[buf] = true
      for _, hunk in ipairs(file.hunks) do
        draw(buf, hunk)
      end
      if file.hunks[1] and file.hunks[1].line == 0 then
        vim.iter(vim.fn.win_findbuf(buf)):each(reveal_top)
      end
    end
  end
end

--- Asks for the hunks again. It starts no server, and asks none that is too old to send a status.
function M.refresh()
  requests = requests + 1
  local request = requests
  if server.ready() and require('keel.status').current() then
    server.execute('keel.changes', {}, function(files)
      if request == requests then
        M.show(files)
        require('keel.navigation').update_list(files)
        require('keel.lenses').follow_typing(vim.api.nvim_get_current_buf())
      end
    end)
  end
end

--- Once for a burst of keys, or of buffers that are opened.
function M.refresh_soon()
  requests = requests + 1
  local request = requests
  later.defer(function()
    if request == requests then
      M.refresh()
    end
  end, SETTLE_MILLISECONDS)
end

--- The marks move with the text, but only the server knows what typing has made of a hunk.
---@param buf integer
function M.follow_typing(buf)
  if drawn[buf] then
    M.refresh_soon()
  end
end

return M

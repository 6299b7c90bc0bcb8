-- The keys of the chat's two buffers, and the list of them that `g?` shows.
local chat = require('keel.chat')
local cursor = require('keel.chat.cursor')
local input = require('keel.chat.input')
local later = require('keel.later')
local page = require('keel.chat.page')
local questions = require('keel.questions')
local server = require('keel.server')

local M = {}

--- Its keys, what it does in words, and the function with its argument.
---@class keel.Key
---@field [1] string
---@field [2] string
---@field [3] function
---@field [4] any
---@field typing? boolean Whether it also works in Insert mode.

local namespace = vim.api.nvim_create_namespace('keel.chat.keys')

local function stop()
  server.execute('keel.cancel', {})
end

---@param keys keel.Key[]
local function list(keys)
  local lines = vim.tbl_map(function(key)
    return (' %-10s %s '):format(key[1]:gsub(' <2%-LeftMouse>', ''), key[2])
  end, keys)
  local buf = page.scratch()
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  vim.bo[buf].bufhidden = 'wipe'
  local win = vim.api.nvim_open_win(buf, false, {
    relative = 'editor',
    anchor = 'NE',
    row = 1,
    col = vim.o.columns,
    width = math.max(unpack(vim.tbl_map(string.len, lines))),
    height = #lines,
    style = 'minimal',
    border = 'rounded',
    title = ' Keys ',
    focusable = false,
  })
  vim.on_key(function() -- Any key puts it away.
    vim.on_key(nil, namespace)
    later.schedule(function()
      pcall(vim.api.nvim_win_close, win, true)
    end)
  end, namespace)
end

---@param buf integer
---@param keys keel.Key[]
local function bind(buf, keys)
  vim.list_extend(keys, {
    { 'ga', "Go to Keel's question", questions.answer, '' },
    { '<C-c>', 'Stop the turn', stop },
    { 'q', 'Close the chat', chat.close },
    { 'g?', 'List these keys', list, keys },
  })
  for _, key in ipairs(keys) do
    for lhs in key[1]:gmatch('%S+') do
      vim.keymap.set(key.typing and { 'n', 'i' } or 'n', lhs, function()
        key[3](key[4])
      end, { buffer = buf, desc = key[2], nowait = true })
    end
  end
end

--- Makes a key do something else while a condition holds.
---@param buf integer
---@param modes string|string[]
---@param lhs string
---@param instead fun(): string? The keys to use, or nothing for the key itself.
local function divert(buf, modes, lhs, instead)
  vim.keymap.set(modes, lhs, function()
    return instead() or lhs
  end, { buffer = buf, expr = true })
end

---@param buf integer
function M.for_conversation(buf)
  bind(buf, {
    { '<CR> <2-LeftMouse>', 'Open or close, choose, or go to a file', cursor.press },
    { 'o gf', 'Open the file or the whole output', cursor.open },
    { ']]', 'Next prompt', cursor.to_prompt, 1 },
    { '[[', 'Previous prompt', cursor.to_prompt, -1 },
    { 'p', 'Pin this message', cursor.pin, true },
    { 'P', 'Unpin this message', cursor.pin, false },
    { 'U', 'Rewind to before this prompt', cursor.rewind },
    { 'r', 'On a question: reply in your own words', cursor.note },
    { 'i a', 'Write a prompt', chat.write },
  })
  for number = 0, 9 do
    -- A digit is a count, unless the user has just asked to answer this very question.
    divert(buf, 'n', tostring(number), function()
      local question = page.row().question
      local is_answer = question and question.sought_from and number < #question.actions
      return is_answer and ('<Cmd>Keel answer %d<CR>'):format(number) or nil
    end)
  end
  -- A click can bring Insert mode along from the input.
  vim.api.nvim_create_autocmd('BufEnter', { buffer = buf, command = 'stopinsert' })
  vim.api.nvim_create_autocmd({ 'CursorMoved', 'WinLeave' }, {
    buffer = buf,
    callback = function(event)
      local question = questions.oldest()
      if question and (event.event == 'WinLeave' or page.row().question ~= question) then
        question.sought_from = nil
      end
    end,
  })
end

---@param buf integer
function M.for_input(buf)
  bind(buf, {
    { '<CR>', 'Send, in Normal mode', input.send, 'steer' },
    { '<C-s>', 'Send, or steer the running turn', input.send, 'steer', typing = true },
    { '<C-q>', 'Queue for after the running turn', input.send, 'queue', typing = true },
    { '<Up>', 'On the first line: an earlier prompt', input.recall, 1 },
    { '<Down>', 'On the last line: a later prompt', input.recall, -1 },
    { 'gd', 'Remove an attachment', input.detach },
  })
  for lhs, step in pairs({ ['<Up>'] = 1, ['<Down>'] = -1 }) do
    divert(buf, { 'n', 'i' }, lhs, function()
      local is_at_edge = vim.fn.line('.') == (step == 1 and 1 or vim.fn.line('$'))
      local recall = ("<Cmd>lua require('keel.chat.input').recall(%d)<CR>"):format(step)
      return is_at_edge and vim.fn.pumvisible() == 0 and recall or nil
    end)
  end
  for lhs, move in pairs({ ['<Tab>'] = '<C-n>', ['<S-Tab>'] = '<C-p>' }) do
    divert(buf, 'i', lhs, function()
      return vim.fn.pumvisible() == 1 and move or nil
    end)
  end
  divert(buf, 'i', '<CR>', function()
    return vim.fn.complete_info({ 'selected' }).selected ~= -1 and '<C-y>' or nil
  end)
end

return M

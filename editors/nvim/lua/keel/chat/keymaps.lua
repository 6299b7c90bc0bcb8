-- The key mappings of the conversation and the input, and the help window that `g?` shows.
local async = require('keel.async')
local chat = require('keel.chat')
local chat_buffer = require('keel.chat.buffer')
local conversation = require('keel.chat.conversation')
local input = require('keel.chat.input')
local items = require('keel.chat.items')
local locations = require('keel.chat.locations')
local questions = require('keel.questions')
local server = require('keel.server')

local M = {}

---@class keel.Keymap
---@field [1] string The keys, separated by spaces.
---@field [2] string The description.
---@field [3] function The callback.
---@field [4] any The callback's argument.
---@field insert? boolean Whether it also works in Insert mode.

local namespace = vim.api.nvim_create_namespace('keel.chat.keymaps')

local REWIND_SCOPES = {
  { label = 'Files and conversation', files = true, conversation = true },
  { label = 'Only the conversation', files = false, conversation = true },
  { label = 'Only the files', files = true, conversation = false },
}

--- Returns the chat item under the cursor.
---@return keel.ChatItem?
local function item_at_cursor()
  return conversation.item(chat_buffer.row_at().index)
end

---@return boolean
local function is_on_first_row()
  local above = chat_buffer.row_at(vim.fn.line('.') - 1)
  return not above or above.index ~= chat_buffer.row_at().index
end

---@return string?
local function location_at_cursor()
  return locations.at_column(chat_buffer.row_at().text, vim.fn.col('.') - 1)
end

--- Opens the `file:line` under the cursor, or else the item's file or full output.
local function open_location()
  local item = item_at_cursor()
  local link = item and item.link
  local has_locations = #locations.spans(chat_buffer.row_at().text) > 0
  local location = (is_on_first_row() or not has_locations) and link or location_at_cursor()
  if location then
    server.execute('keel.open', { place = location })
  else
    vim.notify('There is nothing to open on this line.')
  end
end

--- Takes the queued prompt under the cursor out of the queue.
---@param on_withdrawn? fun(draft: keel.Draft)
local function withdraw_queued(on_withdrawn)
  local id = chat_buffer.row_at().queued_id
  if not id then
    return vim.notify('There is no queued prompt on this line.')
  end
  server.execute('keel.withdraw', { session = chat.session(), id = id }, on_withdrawn)
end

--- Picks a choice, edits a queued prompt, expands or collapses an item, or opens a `file:line`.
local function on_enter()
  local row, item = chat_buffer.row_at(), item_at_cursor()
  local can_expand = item and items.can_expand(item)
  if row.on_enter then
    row.on_enter()
  elseif row.queued_id then
    withdraw_queued(function(draft)
      chat.restore_drafts({ draft })
      chat.start_typing()
    end)
  elseif can_expand and (is_on_first_row() or #locations.spans(row.text) == 0) then
    conversation.toggle(row.index)
  elseif item and (item.link or location_at_cursor()) then
    open_location()
  end
end

---@param pinned boolean
local function set_pinned(pinned)
  local item = item_at_cursor()
  if not (item and item.position) then
    return vim.notify('There is no message on this line.')
  end
  server.execute('keel.pin', { position = item.position, pinned = pinned }, function()
    vim.notify(('Keel has %s this message.'):format(pinned and 'pinned' or 'unpinned'))
  end)
end

local function rewind()
  local item = item_at_cursor()
  if not (item and item.kind == 'prompt' and item.position and item.status ~= 'steering') then
    return vim.notify('Put the cursor on a prompt that started a turn.')
  end
  vim.ui.select(REWIND_SCOPES, {
    prompt = 'Rewind to before this prompt:',
    format_item = function(scope)
      return scope.label
    end,
  }, function(scope)
    if scope then
      local undo = { to = item.position, files = scope.files, conversation = scope.conversation }
      undo.session = require('keel.chat').session()
      local command = { title = 'Rewind', command = 'keel.undo', arguments = { undo } }
      require('keel.review').on_command(command)
    end
  end)
end

local function add_note()
  local question = chat_buffer.row_at().question
  if question then
    questions.prompt_for_note(question)
  end
end

--- Moves the cursor to the next or previous prompt.
---@param step 1|-1
local function jump_to_prompt(step)
  for line = vim.fn.line('.') + step, step == 1 and vim.fn.line('$') or 1, step do
    local index, above = chat_buffer.row_at(line).index, chat_buffer.row_at(line - 1)
    local item = conversation.item(index)
    if item and item.kind == 'prompt' and not (above and above.index == index) then
      return vim.api.nvim_win_set_cursor(0, { line, 0 })
    end
  end
end


---@param keymaps keel.Keymap[]
local function show_help(keymaps)
  local lines = vim.tbl_map(function(keymap)
    return (' %-10s %s '):format(keymap[1]:gsub(' <2%-LeftMouse>', ''), keymap[2])
  end, keymaps)
  local buf = chat_buffer.create_scratch()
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
  vim.on_key(function() -- Any key closes the help.
    vim.on_key(nil, namespace)
    async.schedule(function()
      pcall(vim.api.nvim_win_close, win, true)
    end)
  end, namespace)
end

---@param buf integer
---@param keymaps keel.Keymap[]
local function bind(buf, keymaps)
  vim.list_extend(keymaps, {
    { 'ga', "Go to Keel's question", questions.answer, '' },
    { '<C-c>', 'Stop the turn', chat.stop },
    { 'q', 'Close the chat', chat.close },
    { 'g?', 'List these keys', show_help, keymaps },
  })
  for _, keymap in ipairs(keymaps) do
    for lhs in keymap[1]:gmatch('%S+') do
      vim.keymap.set(keymap.insert and { 'n', 'i' } or 'n', lhs, function()
        keymap[3](keymap[4])
      end, { buffer = buf, desc = keymap[2], nowait = true })
    end
  end
end

--- Maps a key that keeps its normal meaning unless `replacement` returns other keys.
---@param buf integer
---@param modes string|string[]
---@param lhs string
---@param replacement fun(): string?
local function map_conditionally(buf, modes, lhs, replacement)
  vim.keymap.set(modes, lhs, function()
    return replacement() or lhs
  end, { buffer = buf, expr = true })
end

---@param buf integer
function M.setup_conversation(buf)
  bind(buf, {
    { '<CR> <2-LeftMouse>', 'Expand, choose, edit a queued prompt, or go to a file', on_enter },
    { 'o gf', 'Open the file or the whole output', open_location },
    { ']]', 'Next prompt', jump_to_prompt, 1 },
    { '[[', 'Previous prompt', jump_to_prompt, -1 },
    { 'p', 'Pin this message', set_pinned, true },
    { 'P', 'Unpin this message', set_pinned, false },
    { 'U', 'Rewind to before this prompt', rewind },
    { 'dd', 'Remove this queued prompt', withdraw_queued },
    { 'r', 'On a question: reply in your own words', add_note },
    { 'i a', 'Write a prompt', chat.start_typing },
  })
  for number = 0, 9 do
    -- A digit stays a count, unless the user has just jumped to this question to answer it.
    map_conditionally(buf, 'n', tostring(number), function()
      local question = chat_buffer.row_at().question
      local is_answer = question and question.return_win and number < #question.choices
      return is_answer and ('<Cmd>Keel answer %d<CR>'):format(number) or nil
    end)
  end
  -- A mouse click from the input would otherwise stay in Insert mode.
  vim.api.nvim_create_autocmd('BufEnter', { buffer = buf, command = 'stopinsert' })
  vim.api.nvim_create_autocmd({ 'CursorMoved', 'WinLeave' }, {
    buffer = buf,
    callback = function(event)
      local question = questions.oldest()
      if question and (event.event == 'WinLeave' or chat_buffer.row_at().question ~= question) then
        question.return_win = nil
      end
    end,
  })
end

---@param buf integer
function M.setup_input(buf)
  bind(buf, {
    { '<CR>', 'Send, in Normal mode', input.send, 'steer' },
    { '<C-s>', 'Send, or steer the running turn', input.send, 'steer', insert = true },
    { '<C-q>', 'Queue for after the running turn', input.send, 'queue', insert = true },
    { '<Up>', 'On the first line: an earlier prompt', input.recall, 1 },
    { '<Down>', 'On the last line: a later prompt', input.recall, -1 },
    { 'gd', 'Remove an attachment', input.remove_attachment },
  })
  for lhs, step in pairs({ ['<Up>'] = 1, ['<Down>'] = -1 }) do
    map_conditionally(buf, { 'n', 'i' }, lhs, function()
      local is_at_edge = vim.fn.line('.') == (step == 1 and 1 or vim.fn.line('$'))
      local recall = ("<Cmd>lua require('keel.chat.input').recall(%d)<CR>"):format(step)
      return is_at_edge and vim.fn.pumvisible() == 0 and recall or nil
    end)
  end
  for lhs, move in pairs({ ['<Tab>'] = '<C-n>', ['<S-Tab>'] = '<C-p>' }) do
    map_conditionally(buf, 'i', lhs, function()
      return vim.fn.pumvisible() == 1 and move or nil
    end)
  end
  map_conditionally(buf, 'i', '<CR>', function()
    return vim.fn.complete_info({ 'selected' }).selected ~= -1 and '<C-y>' or nil
  end)
end

return M

-- What can be done with the row of the conversation that the cursor is on.
local conversation = require('keel.chat.conversation')
local items = require('keel.chat.items')
local page = require('keel.chat.page')
local places = require('keel.chat.places')
local questions = require('keel.questions')
local server = require('keel.server')

local M = {}

local REWINDS = {
  { label = 'Files and conversation', files = true, conversation = true },
  { label = 'Only the conversation', files = false, conversation = true },
  { label = 'Only the files', files = true, conversation = false },
}

---@return keel.Item?
local function item_here()
  return conversation.item(page.row().index)
end

---@return boolean
local function is_on_first_row()
  local above = page.row(vim.fn.line('.') - 1)
  return not above or above.index ~= page.row().index
end

---@return string?
local function place_here()
  return places.near(page.row().text, vim.fn.col('.') - 1)
end

--- Takes a choice, opens or closes an item, or goes to a file position.
function M.press()
  local row, item = page.row(), item_here()
  local can_open = item and items.can_open(item)
  if row.press then
    row.press()
  elseif can_open and (is_on_first_row() or #places.spans(row.text) == 0) then
    conversation.toggle(row.index)
  elseif item and (item.link or place_here()) then
    M.open()
  end
end

--- Opens the file position at the cursor, or else the item's file or whole output.
function M.open()
  local item = item_here()
  local link = item and item.link
  local prefers_link = link and (is_on_first_row() or #places.spans(page.row().text) == 0)
  local place = prefers_link and link or place_here()
  if place then
    server.execute('keel.open', { place = place })
  else
    vim.notify('There is nothing to open on this line.')
  end
end

---@param pinned boolean
function M.pin(pinned)
  local item = item_here()
  if not (item and item.position) then
    return vim.notify('There is no message on this line.')
  end
  server.execute('keel.pin', { position = item.position, pinned = pinned }, function()
    vim.notify(('Keel has %s this message.'):format(pinned and 'pinned' or 'unpinned'))
  end)
end

function M.rewind()
  local item = item_here()
  if not (item and item.kind == 'prompt' and item.position and item.status ~= 'steering') then
    return vim.notify('Put the cursor on a prompt that began a turn.')
  end
  vim.ui.select(REWINDS, {
    prompt = 'Rewind to before this prompt:',
    format_item = function(rewind)
      return rewind.label
    end,
  }, function(rewind)
    if rewind then
      local undo = { to = item.position, files = rewind.files, conversation = rewind.conversation }
      require('keel.review').run({ title = 'Rewind', command = 'keel.undo', arguments = { undo } })
    end
  end)
end

function M.note()
  local question = page.row().question
  if question then
    questions.ask_for_note(question)
  end
end

--- Goes to the next or the previous prompt.
---@param step 1|-1
function M.to_prompt(step)
  for line = vim.fn.line('.') + step, step == 1 and vim.fn.line('$') or 1, step do
    local index, above = page.row(line).index, page.row(line - 1)
    local item = conversation.item(index)
    if item and item.kind == 'prompt' and not (above and above.index == index) then
      return vim.api.nvim_win_set_cursor(0, { line, 0 })
    end
  end
end

return M

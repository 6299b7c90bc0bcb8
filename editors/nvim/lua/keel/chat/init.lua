-- The chat: a side window with the conversation, and an input window below it.
local async = require('keel.async')
local attachments = require('keel.chat.attachments')
local chat_buffer = require('keel.chat.buffer')
local conversation = require('keel.chat.conversation')
local input = require('keel.chat.input')
local panel = require('keel.chat.panel')
local questions = require('keel.questions')
local status = require('keel.status')

local M = {}

local OUTCOME_MESSAGES = {
  done = { 'Keel is done. :Keel chat shows its reply.', vim.log.levels.INFO },
  failed = { 'Keel could not finish. :Keel chat shows why.', vim.log.levels.WARN },
}

M.on_chat = conversation.apply

---@param previous? keel.Status
function M.on_status(previous)
  local current = status.current()
  conversation.draw()
  panel.update()
  local has_ended = previous
    and current
    and previous.session == current.session
    and not previous.outcome
  local message = has_ended and current and OUTCOME_MESSAGES[current.outcome]
  if message and not panel.visible_windows() then
    vim.notify(unpack(message))
  end
end

--- Shows the chat in this tab page without moving the cursor.
function M.show()
  attachments.remember_current_file()
  if panel.visible_windows() then
    return
  end
  panel.open(input.buffer())
  input.decorate()
  questions.show_oldest()
  chat_buffer.scroll_to_end()
  vim.api.nvim_create_autocmd('BufEnter', {
    group = vim.api.nvim_create_augroup('keel.chat', {}),
    callback = function()
      attachments.remember_current_file()
      async.schedule(panel.update)
    end,
  })
  require('keel.server').when_ready(panel.update)
end

--- Shows the chat, with the cursor in its input.
function M.open()
  M.show()
  vim.api.nvim_set_current_win(assert(panel.visible_windows()).input)
end

--- Shows the chat, with the cursor in its input in Insert mode.
function M.start_typing()
  M.open()
  vim.cmd.startinsert({ bang = true })
end

function M.close()
  panel.close()
  questions.show_oldest()
end

function M.toggle()
  if panel.visible_windows() then
    M.close()
  else
    M.open()
  end
end

--- Returns the session that the chat shows, if there is one yet.
---@return string?
function M.session()
  return (status.current() or {}).session
end

--- Puts prompts back in the input, in addition to what is already typed or attached there.
---@param drafts keel.Draft[]
function M.restore_drafts(drafts)
  if #drafts == 0 then
    return
  end
  local texts = {}
  for _, draft in ipairs(drafts) do
    table.insert(texts, draft.text)
    attachments.add_images(draft.images or {})
  end
  input.prepend(table.concat(texts, '\n\n'))
  input.decorate()
end

--- Shows the queued prompts of a turn that was stopped.
---@param result keel.CancelResult
function M.on_cancelled(result)
  if #(result.drafts or {}) > 0 then
    M.restore_drafts(result.drafts)
    M.show()
  end
end

--- Stops the chat's own session, and never another.
function M.stop()
  if M.session() then
    require('keel.server').execute('keel.cancel', { session = M.session() }, M.on_cancelled)
  end
end

---@param kind 'selection'|'diagnostics'|'diff'|'image'
---@param options? keel.AttachOptions
function M.attach(kind, options)
  if attachments.add(kind, options or {}) then
    M.open()
    input.decorate()
  end
end

return M

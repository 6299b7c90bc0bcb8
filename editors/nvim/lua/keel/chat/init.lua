-- The chat: the conversation in a side window, with an input under it.
local attachments = require('keel.chat.attachments')
local conversation = require('keel.chat.conversation')
local input = require('keel.chat.input')
local later = require('keel.later')
local page = require('keel.chat.page')
local panel = require('keel.chat.panel')
local questions = require('keel.questions')
local status = require('keel.status')

local M = {}

local ENDINGS = {
  done = { 'Keel is done. :Keel chat shows its reply.', vim.log.levels.INFO },
  failed = { 'Keel could not finish. :Keel chat shows why.', vim.log.levels.WARN },
}

M.on_chat = conversation.apply

---@param before? keel.Status
function M.on_status(before)
  local now = status.current()
  conversation.draw()
  panel.update()
  local has_ended = before and now and before.session == now.session and not before.outcome
  local ending = has_ended and now and ENDINGS[now.outcome]
  if ending and not panel.visible() then
    vim.notify(unpack(ending))
  end
end

--- Shows the chat in this tab page, and leaves the cursor where it is.
function M.show()
  attachments.note_file()
  if panel.visible() then
    return
  end
  panel.open(input.buffer())
  input.decorate()
  questions.place()
  page.follow()
  vim.api.nvim_create_autocmd('BufEnter', {
    group = vim.api.nvim_create_augroup('keel.chat', {}),
    callback = function()
      attachments.note_file()
      later.schedule(panel.update)
    end,
  })
  require('keel.server').when_ready(panel.update)
end

--- Shows the chat, with the cursor in its input.
function M.open()
  M.show()
  vim.api.nvim_set_current_win(assert(panel.visible()).input)
end

--- The same, in Insert mode.
function M.write()
  M.open()
  vim.cmd.startinsert({ bang = true })
end

function M.close()
  panel.close()
  questions.place()
end

function M.toggle()
  if panel.visible() then
    M.close()
  else
    M.open()
  end
end

--- Puts text in the input, above anything that is there.
---@param text string
function M.set_draft(text)
  input.prepend(text)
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

-- Keel's open questions. The oldest is shown, in the chat or else in a window of its own.
-- Neither takes the focus, so that a key which was meant for a file can never approve anything.
local later = require('keel.later')

local M = {}

---@class keel.Question
---@field asked { id: string, kind: string, title: string, detail: string, uri?: string }
---@field actions lsp.MessageActionItem[]
---@field thread thread The request's handler, which waits for the answer.
---@field win? integer Its own window.
---@field sought_from? integer The window that the user left in order to answer in the chat.
---@field shown_at? integer When it came into view, by `vim.uv.now()`.
---@field is_key_early? boolean Whether the key being handled came too soon after that.
---@field is_behind_command? boolean Whether it came while the user was writing a command line.

--- A key that comes this soon after a question was meant for whatever stood there before.
local READING_MILLISECONDS = 500
local namespace = vim.api.nvim_create_namespace('keel.questions')

local NOTE_LABELS = {
  approval = 'Refuse, and say why',
  loop = 'Refuse, and say why',
  question = 'Answer in your own words',
}

--- The oldest first.
---@type keel.Question[]
local open = {}

---@param question keel.Question
local function close_window(question)
  local win = question.win
  question.win = nil
  if win then
    pcall(vim.api.nvim_win_close, win, true) -- The user may have closed it.
  end
end

---@param question keel.Question
---@param action? { title: string, note?: string }
local function settle(question, action)
  for index, each in ipairs(open) do
    if each == question then
      table.remove(open, index)
      if action and question.sought_from then
        vim.fn.win_gotoid(question.sought_from)
      end
      later.schedule(function()
        coroutine.resume(question.thread, action or vim.NIL)
        close_window(question)
        M.place()
      end)
      return
    end
  end
end

--- Notes that the oldest question has come into view, and what the user was doing then.
---@param question keel.Question
local function mark_shown(question)
  if question.shown_at then
    return
  end
  vim.uv.update_time()
  question.shown_at = vim.uv.now()
  vim.on_key(function(_, typed)
    if vim.uv.now() - question.shown_at >= READING_MILLISECONDS then
      vim.on_key(nil, namespace)
    elseif typed ~= '' then
      question.is_key_early = true
      later.schedule(function()
        question.is_key_early = false
      end)
    end
  end, namespace)
  if vim.fn.getcmdtype() ~= '' then
    question.is_behind_command = true
    vim.api.nvim_create_autocmd('CmdlineLeave', {
      once = true,
      callback = later.schedule_wrap(function()
        question.is_behind_command = false
      end),
    })
  end
end

--- Whether a command that answers now can be meant for this question. If not, the user is told.
--- A key on the question itself needs no such check: the user has moved the cursor there.
---@param question keel.Question
---@return boolean
local function has_been_seen(question)
  local is_seen = question.shown_at ~= nil
    and not question.is_behind_command
    and not (question.is_key_early and not question.sought_from)
  if not is_seen then
    vim.notify('This question is new. Read it, and answer again.', vim.log.levels.WARN)
  end
  return is_seen
end

--- The last choice is always the one that refuses.
---@param question keel.Question
---@param note string For the model.
local function refuse(question, note)
  settle(question, { title = question.actions[#question.actions].title, note = note })
end

---@param question keel.Question
local function go_to(question)
  local chat = require('keel.chat.panel').visible()
  if chat then
    local from = vim.api.nvim_get_current_win()
    vim.api.nvim_set_current_win(chat.conversation)
    require('keel.chat.page').go_to(0, function(row)
      return row.question == question
    end)
    question.sought_from = from
  elseif question.win then
    vim.api.nvim_set_current_win(question.win)
  end
end

---@type lsp.Handler
function M.ask(_, params)
  local asked = vim.tbl_extend('keep', params.keel, { detail = '' })
  if asked.uri == vim.NIL then
    asked.uri = nil
  end
  table.insert(open, { asked = asked, actions = params.actions, thread = coroutine.running() })
  vim.api.nvim_create_autocmd('TabEnter', {
    group = vim.api.nvim_create_augroup('keel.questions', {}),
    callback = later.schedule_wrap(M.place),
  })
  M.place()
  local chat = require('keel.chat.panel').visible()
  if not chat or vim.fn.line('w$', chat.conversation) < vim.fn.line('$', chat.conversation) then
    vim.notify('Keel is waiting for your answer.')
  end
  return coroutine.yield()
end

--- Puts the oldest question where the user can see it.
function M.place()
  local question = open[1]
  require('keel.chat.conversation').draw()
  if not question then
    return
  elseif vim.fn.getcmdwintype() ~= '' then -- No window can open or close beside that one.
    return later.defer(M.place, 200)
  elseif require('keel.chat.panel').visible() then
    close_window(question)
  elseif not vim.list_contains(vim.api.nvim_tabpage_list_wins(0), question.win) then
    close_window(question)
    question.win = require('keel.chat.aside').open(question)
  end
  mark_shown(question)
end

---@return keel.Question?
function M.oldest()
  return open[1]
end

--- The key of a choice. The one that refuses is always 0, so no key both allows and refuses.
---@param question keel.Question
---@param index integer
---@return string
function M.key(question, index)
  return tostring(index % #question.actions)
end

---@param question keel.Question
---@param index integer
function M.choose(question, index)
  settle(question, question.actions[index])
end

---@param question keel.Question
function M.dismiss(question)
  settle(question)
end

---@param question keel.Question
---@return string? label None if no model would read the note.
function M.note_label(question)
  return NOTE_LABELS[question.asked.kind]
end

---@param question keel.Question
function M.ask_for_note(question)
  local label = M.note_label(question)
  if not label then
    return vim.notify('This question takes no words. Answer with a number.')
  end
  vim.ui.input({ prompt = label .. ': ' }, function(note)
    if note then
      refuse(question, note)
    end
  end)
end

--- Answers the oldest question, or without a number goes to it.
---@param words string The number of a choice, and perhaps a note after it.
function M.answer(words)
  local question = open[1]
  local number, note = words:match('^(%d+)%s*(.*)$')
  local actions = question and question.actions or {}
  local action = actions[number == '0' and #actions or tonumber(number)]
  if not question then
    vim.notify('Keel has no open question.', vim.log.levels.WARN)
  elseif words == '' then
    go_to(question)
  elseif not action then
    vim.notify(('Answer with 0 to %d.'):format(#question.actions - 1), vim.log.levels.ERROR)
  elseif has_been_seen(question) then
    settle(question, { title = action.title, note = note })
  end
end

--- Refuses the oldest question.
---@param note string
function M.refuse(note)
  if not open[1] then
    vim.notify('Keel has no open question.', vim.log.levels.WARN)
  elseif has_been_seen(open[1]) then
    refuse(open[1], note)
  end
end

---@type lsp.Handler
function M.withdraw(_, params)
  for _, question in ipairs(open) do
    if question.asked.id == params.id then
      return settle(question)
    end
  end
end

function M.withdraw_all()
  while open[1] do
    settle(open[1])
  end
end

return M

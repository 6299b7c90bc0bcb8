-- The server's unanswered questions, such as approvals. The oldest is shown in the chat, or in its
-- own window if the chat is hidden. Neither takes the focus, so a key that was meant for a file
-- cannot approve anything.
local async = require('keel.async')

local M = {}

--- An option with the digit that picks it.
---@class keel.QuestionChoice
---@field key string
---@field label string

---@class keel.Question
---@field info keel.QuestionDetails
---@field choices keel.QuestionChoice[]
---@field thread thread The request handler's coroutine, which waits for the answer.
---@field win? integer The question's own window, while the chat is hidden.
---@field return_win? integer The window that the user left to answer in the chat.
---@field shown_at? integer The `vim.uv.now()` at which the question appeared.
---@field is_key_too_early? boolean Whether the current key came too soon after it appeared.
---@field appeared_during_cmdline? boolean Whether the user was typing a command line then.

--- A key pressed this soon after a question appears was meant for something else.
local MIN_READING_MS = 500
--- Rejecting always has this key, so that no key allows in one question and rejects in another.
local REJECT_KEY = '0'
local namespace = vim.api.nvim_create_namespace('keel.questions')

local NOTE_LABELS = {
  approval = 'Refuse, and say why',
  loop = 'Refuse, and say why',
  question = 'Answer in your own words',
}

--- The unanswered questions, oldest first.
---@type keel.Question[]
local pending = {}

---@param question keel.Question
local function close_window(question)
  local win = question.win
  question.win = nil
  if win then
    pcall(vim.api.nvim_win_close, win, true) -- The user may have closed it.
  end
end

--- Removes a question and sends its answer. The server treats no answer as a rejection.
---@param question keel.Question
---@param action? { title: string, note?: string }
local function resolve(question, action)
  for index, candidate in ipairs(pending) do
    if candidate == question then
      table.remove(pending, index)
      if action and question.return_win then
        vim.fn.win_gotoid(question.return_win)
      end
      async.schedule(function()
        coroutine.resume(question.thread, action or vim.NIL)
        close_window(question)
        M.show_oldest()
      end)
      return
    end
  end
end

--- Records when a question first appeared, and watches for input that was not meant for it.
---@param question keel.Question
local function mark_shown(question)
  if question.shown_at then
    return
  end
  vim.uv.update_time()
  question.shown_at = vim.uv.now()
  vim.on_key(function(_, typed)
    if vim.uv.now() - question.shown_at >= MIN_READING_MS then
      vim.on_key(nil, namespace)
    elseif typed ~= '' then
      question.is_key_too_early = true
      async.schedule(function()
        question.is_key_too_early = false
      end)
    end
  end, namespace)
  if vim.fn.getcmdtype() ~= '' then
    question.appeared_during_cmdline = true
    vim.api.nvim_create_autocmd('CmdlineLeave', {
      once = true,
      callback = async.schedule_wrap(function()
        question.appeared_during_cmdline = false
      end),
    })
  end
end

--- Returns true if the user has had time to read the question, and warns otherwise. Keys pressed on
--- the question itself skip this check, because the user has moved the cursor there.
---@param question keel.Question
---@return boolean
local function has_been_seen(question)
  local is_seen = question.shown_at ~= nil
    and not question.appeared_during_cmdline
    and not (question.is_key_too_early and not question.return_win)
  if not is_seen then
    vim.notify('This question is new. Read it, and answer again.', vim.log.levels.WARN)
  end
  return is_seen
end

---@param options keel.Option[]
---@return keel.QuestionChoice[]
local function assign_keys(options)
  local choices, number = {}, 0
  for _, option in ipairs(options) do
    local key = REJECT_KEY
    if option.kind ~= 'reject' then
      number = number + 1
      key = tostring(number)
    end
    table.insert(choices, { key = key, label = option.label })
  end
  return choices
end

---@param question keel.Question
---@param note string The reason, which the model receives.
local function refuse(question, note)
  M.choose(question, assert(M.choice_for(question, REJECT_KEY)), note)
end

---@param question keel.Question
local function focus(question)
  local chat = require('keel.chat.panel').visible_windows()
  if chat then
    local from = vim.api.nvim_get_current_win()
    vim.api.nvim_set_current_win(chat.conversation)
    require('keel.chat.buffer').move_cursor(0, function(row)
      return row.question == question
    end)
    question.return_win = from
  elseif question.win then
    vim.api.nvim_set_current_win(question.win)
  end
end

---@type lsp.Handler
function M.on_request(_, params)
  local info = { detail = '' }
  for name, value in pairs(params.keel) do
    if value ~= vim.NIL then
      info[name] = value
    end
  end
  local choices = assign_keys(info.options)
  table.insert(pending, { info = info, choices = choices, thread = coroutine.running() })
  vim.api.nvim_create_autocmd('TabEnter', {
    group = vim.api.nvim_create_augroup('keel.questions', {}),
    callback = async.schedule_wrap(M.show_oldest),
  })
  M.show_oldest()
  local chat = require('keel.chat.panel').visible_windows()
  if not chat or vim.fn.line('w$', chat.conversation) < vim.fn.line('$', chat.conversation) then
    vim.notify('Keel is waiting for your answer.')
  end
  return coroutine.yield()
end

--- Shows the oldest question in the chat, or in its own window if the chat is hidden.
function M.show_oldest()
  local question = pending[1]
  require('keel.chat.conversation').draw()
  if not question then
    return
  elseif vim.fn.getcmdwintype() ~= '' then -- The command-line window blocks window changes.
    return async.defer(M.show_oldest, 200)
  elseif require('keel.chat.panel').visible_windows() then
    close_window(question)
  elseif not vim.list_contains(vim.api.nvim_tabpage_list_wins(0), question.win) then
    close_window(question)
    question.win = require('keel.chat.question_window').open(question)
  end
  mark_shown(question)
end

---@return keel.Question?
function M.oldest()
  return pending[1]
end

--- Returns a line that names the question's session, unless that is the current session.
---@param question keel.Question
---@return string?
function M.session_label(question)
  local status, info = require('keel.status'), question.info
  if not info.session or info.session == (status.current() or {}).session then
    return nil
  end
  local title = status.title_of(info.session) or info.sessionTitle
  return title and 'From another session: ' .. title:gsub('%c', ' ')
end

---@param question keel.Question
---@param key? string
---@return keel.QuestionChoice?
function M.choice_for(question, key)
  return vim.iter(question.choices):find(function(choice)
    return choice.key == key
  end)
end

---@param question keel.Question
---@param choice keel.QuestionChoice
---@param note? string Text that the model receives with the answer.
function M.choose(question, choice, note)
  resolve(question, { title = choice.label, note = note })
end

---@param question keel.Question
function M.dismiss(question)
  resolve(question)
end

---@param question keel.Question
---@return string? label Nil if this kind of question takes no note.
function M.note_label(question)
  return NOTE_LABELS[question.info.kind]
end

---@param question keel.Question
function M.prompt_for_note(question)
  local label = M.note_label(question)
  if not label then
    return vim.notify('This question takes no note. Answer with a number.')
  end
  vim.ui.input({ prompt = label .. ': ' }, function(note)
    if note then
      refuse(question, note)
    end
  end)
end

--- Answers the oldest question. Without a number, it moves the cursor to the question.
---@param text string A choice's number, optionally followed by a note.
function M.answer(text)
  local question = pending[1]
  local key, note = text:match('^(%d+)%s*(.*)$')
  local choice = question and M.choice_for(question, key)
  if not question then
    vim.notify('Keel has no open question.', vim.log.levels.WARN)
  elseif text == '' then
    focus(question)
  elseif not choice then
    vim.notify(('Answer with 0 to %d.'):format(#question.choices - 1), vim.log.levels.ERROR)
  elseif has_been_seen(question) then
    M.choose(question, choice, note)
  end
end

--- Refuses the oldest question.
---@param note string
function M.refuse(note)
  if not pending[1] then
    vim.notify('Keel has no open question.', vim.log.levels.WARN)
  elseif has_been_seen(pending[1]) then
    refuse(pending[1], note)
  end
end

---@type lsp.Handler
function M.on_cancel(_, params)
  for _, question in ipairs(pending) do
    if question.info.id == params.id then
      return resolve(question)
    end
  end
end

function M.dismiss_all()
  while pending[1] do
    resolve(pending[1])
  end
end

return M

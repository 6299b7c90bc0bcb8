-- What stands under the conversation: the welcome, todos, queued prompts and open questions.
local items = require('keel.chat.items')
local questions = require('keel.questions')
local rows = require('keel.chat.rows')
local status = require('keel.status')

local M = {}

local TIPS = {
  { '@', 'name a file' },
  { '/', 'run a command or a skill' },
  { 'CTRL-S', 'send' },
  { 'g?', 'see all keys' },
}

local shows_all_todos = false

---@return keel.Row[]
local function welcome()
  local all = {
    rows.line(),
    rows.line({ 'What shall we work on?', 'KeelHeading' }),
    rows.line(),
    rows.line({ 'Ask about your code, or describe a change.' }),
    rows.line({ 'You can review and undo every edit.' }),
    rows.line(),
  }
  for _, tip in ipairs(TIPS) do
    table.insert(all, rows.line({ ('%-8s'):format(tip[1]), 'KeelKey' }, { tip[2], 'KeelMuted' }))
  end
  return all
end

---@param found? { kind: string, message: string }
---@return keel.Row[]
local function problem(found)
  local all = found and rows.plain(found.message, 'KeelWarning') or {}
  if found and found.kind == 'key' then
    local advice = rows.line({ 'Run ' }, { ':Keel connect', 'KeelKey' }, { ' to get started.' })
    advice.press = function()
      vim.cmd.Keel('connect')
    end
    return vim.list_extend({ advice, rows.line() }, rows.plain(found.message, 'KeelMuted'))
  end
  return all
end

local function toggle_todos()
  shows_all_todos = not shows_all_todos
  require('keel.chat.conversation').draw()
end

--- One line that opens to the list, and nothing once all are settled.
---@param list { content: string, status: string }[]
---@return keel.Row[]
local function todos(list)
  local all, settled, current = {}, 0, nil
  for _, todo in ipairs(list) do
    table.insert(all, items.todo(todo.content, todo.status))
    settled = settled + ((todo.status == 'completed' or todo.status == 'cancelled') and 1 or 0)
    current = current or todo.status == 'in_progress' and '  ' .. todo.content
  end
  local head = rows.line(
    { 'Todo', 'KeelHeading' },
    { (' %d of %d'):format(settled, #list), 'KeelMuted' },
    { not shows_all_todos and current or '' },
    { shows_all_todos and ' ▾' or ' ▸', 'KeelMuted' }
  )
  head.press = toggle_todos
  return settled < #list and vim.list_extend({ head }, shows_all_todos and all or {}) or {}
end

---@param now keel.Status
---@return keel.Row[]
local function queued(now)
  local all = {}
  for number, text in ipairs(now.queued or {}) do
    local steers = vim.list_contains(now.steering or {}, number - 1)
    all[number] = rows.line({ steers and 'Steers  ' or 'Queued  ', 'KeelMuted' }, { text })
  end
  return all
end

--- The bar in its margin is what tells it from a model's text.
---@param question keel.Question
---@return keel.Row[]
local function asking(question)
  local asked = question.asked
  local all = rows.plain(asked.title, 'KeelHeading')
  if asked.detail ~= '' then
    local body = asked.uri and rows.diff(asked.detail) or rows.plain(asked.detail)
    vim.list_extend(all, rows.with(body, { shaded = true }))
    if #body > 5 or #asked.detail > 200 then -- Its start may have scrolled out of view.
      local size = ('↑ %d lines, %d characters'):format(#body, vim.fn.strchars(asked.detail))
      table.insert(all, rows.line({ size, 'KeelWarning' }))
    end
  end
  table.insert(all, rows.line())
  for number, action in ipairs(question.actions) do
    local key = ('[%s] '):format(questions.key(question, number))
    local row = rows.line({ key, 'KeelKey' }, { action.title })
    row.choice = number
    row.press = function()
      questions.choose(question, number)
    end
    table.insert(all, row)
  end
  local label = questions.note_label(question)
  if label then
    local own_words = rows.line({ '[r] ', 'KeelKey' }, { label .. '…' })
    own_words.press = function()
      questions.ask_for_note(question)
    end
    table.insert(all, own_words)
  end
  return rows.with(all, { bar = 'KeelQuestion', question = question })
end

--- The last row is where the cursor rests, so Enter does nothing there.
---@param now keel.Status
---@return keel.Row
local function last_row(now)
  if questions.oldest() then
    return rows.line({ 'ga', 'KeelKey' }, { ' then a number, or :Keel answer N', 'KeelMuted' })
  elseif now.state == 'working' then
    return rows.line({ '● ', 'KeelWorking' }, { (now.activity or 'Working') .. '…', 'KeelMuted' })
  end
  return rows.line({ now.outcome == 'cancelled' and 'Stopped.' or '', 'KeelMuted' })
end

---@param is_empty boolean Whether the conversation is.
---@return keel.Row[]
function M.rows(is_empty)
  local now, question = status.current() or { state = 'idle' }, questions.oldest()
  local all = is_empty and welcome() or {}
  for _, section in ipairs({
    problem(now.problem),
    todos(now.todos or {}),
    queued(now),
    question and asking(question) or {},
    { last_row(now) },
  }) do
    if #section > 0 then
      table.insert(all, rows.line())
      vim.list_extend(all, section)
    end
  end
  return all
end

return M

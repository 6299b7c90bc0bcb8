-- Renders the rows below the conversation: the welcome, todos, queued prompts and the open
-- question.
local items = require('keel.chat.items')
local questions = require('keel.questions')
local rows = require('keel.chat.rows')
local status = require('keel.status')

local M = {}

local TIPS = {
  { '@', 'mention a file' },
  { '/', 'run a command or a skill' },
  { 'CTRL-S', 'send' },
  { 'g?', 'see all keys' },
}

local shows_all_todos = false

---@return keel.Row[]
local function welcome_rows()
  local result = {
    rows.line(),
    rows.line({ 'What shall we work on?', 'KeelHeading' }),
    rows.line(),
    rows.line({ 'Ask about your code, or describe a change.' }),
    rows.line({ 'You can review and undo its changes.' }),
    rows.line(),
  }
  for _, tip in ipairs(TIPS) do
    table.insert(result, rows.line({ ('%-8s'):format(tip[1]), 'KeelKey' }, { tip[2], 'KeelMuted' }))
  end
  return result
end

---@param problem? { kind: string, message: string }
---@return keel.Row[]
local function problem_rows(problem)
  local result = problem and rows.plain(problem.message, 'KeelWarning') or {}
  if problem and problem.kind == 'key' then
    local advice = rows.line({ 'Run ' }, { ':Keel connect', 'KeelKey' }, { ' to get started.' })
    advice.on_enter = function()
      vim.cmd.Keel('connect')
    end
    return vim.list_extend({ advice, rows.line() }, rows.plain(problem.message, 'KeelMuted'))
  end
  return result
end

local function toggle_todos()
  shows_all_todos = not shows_all_todos
  require('keel.chat.conversation').draw()
end

--- Renders the todo list as one line that expands. It disappears once every todo is finished.
---@param list { content: string, status: string }[]
---@return keel.Row[]
local function todo_rows(list)
  local result, finished, active = {}, 0, nil
  for _, todo in ipairs(list) do
    table.insert(result, items.todo(todo.content, todo.status))
    if todo.status == 'completed' or todo.status == 'cancelled' then
      finished = finished + 1
    end
    active = active or todo.status == 'in_progress' and '  ' .. todo.content
  end
  local heading = rows.line(
    { 'Todo', 'KeelHeading' },
    { (' %d of %d'):format(finished, #list), 'KeelMuted' },
    { not shows_all_todos and active or '' },
    { shows_all_todos and ' ▾' or ' ▸', 'KeelMuted' }
  )
  heading.on_enter = toggle_todos
  return finished < #list and vim.list_extend({ heading }, shows_all_todos and result or {}) or {}
end

---@param current keel.Status
---@return keel.Row[]
local function queued_rows(current)
  local result = {}
  for number, text in ipairs(current.queued or {}) do
    local steers = vim.list_contains(current.steering or {}, number - 1)
    local row = rows.line({ steers and 'Steers  ' or 'Queued  ', 'KeelMuted' }, { text })
    row.queued_id = current.queuedIds[number]
    table.insert(result, row)
  end
  if #result > 0 then
    table.insert(result, rows.line({ 'On a prompt: <CR> edits it, dd removes it', 'KeelMuted' }))
  end
  return result
end

---@return keel.Row
local function retry_row()
  local row = rows.line({ ':Keel retry', 'KeelKey' }, { ' runs this turn again', 'KeelMuted' })
  row.on_enter = function()
    vim.cmd.Keel('retry')
  end
  return row
end

--- Renders a question. Its bar in the margin sets it apart, because model text cannot draw one.
---@param question keel.Question
---@return keel.Row[]
local function question_rows(question)
  local info = question.info
  local result = rows.plain(info.title, 'KeelHeading')
  local session_label = questions.session_label(question)
  if session_label then
    table.insert(result, 1, rows.line({ session_label, 'KeelWarning' }))
  end
  if info.detail ~= '' then
    local body = info.uri and rows.diff(info.detail) or rows.plain(info.detail)
    vim.list_extend(result, rows.set_fields(body, { shaded = true }))
    if #body > 5 or #info.detail > 200 then -- Its start may have scrolled out of view.
      local size = ('↑ %d lines, %d characters'):format(#body, vim.fn.strchars(info.detail))
      table.insert(result, rows.line({ size, 'KeelWarning' }))
    end
  end
  table.insert(result, rows.line())
  for number, choice in ipairs(question.choices) do
    local row = rows.line({ ('[%s] '):format(choice.key), 'KeelKey' }, { choice.label })
    row.choice = number
    row.on_enter = function()
      questions.choose(question, choice)
    end
    table.insert(result, row)
  end
  local label = questions.note_label(question)
  if label then
    local note_row = rows.line({ '[r] ', 'KeelKey' }, { label .. '…' })
    note_row.on_enter = function()
      questions.prompt_for_note(question)
    end
    table.insert(result, note_row)
  end
  return rows.set_fields(result, { bar = 'KeelQuestion', question = question })
end

--- Renders the last row. The cursor rests there, so it must have no action on Enter.
---@param current keel.Status
---@return keel.Row
local function status_row(current)
  if questions.oldest() then
    return rows.line({ 'ga', 'KeelKey' }, { ' then a number, or :Keel answer N', 'KeelMuted' })
  elseif current.state == 'working' then
    local activity = current.activity or 'Working'
    return rows.line({ '● ', 'KeelWorking' }, { activity .. '…', 'KeelMuted' })
  end
  return rows.line({ current.outcome == 'cancelled' and 'Stopped.' or '', 'KeelMuted' })
end

---@param is_empty boolean Whether the conversation has no items.
---@return keel.Row[]
function M.rows(is_empty)
  local current, question = status.current() or { state = 'idle' }, questions.oldest()
  local result = is_empty and welcome_rows() or {}
  for _, section in ipairs({
    problem_rows(current.problem),
    current.canRetry and { retry_row() } or {},
    todo_rows(current.todos or {}),
    queued_rows(current),
    question and question_rows(question) or {},
    { status_row(current) },
  }) do
    if #section > 0 then
      table.insert(result, rows.line())
      vim.list_extend(result, section)
    end
  end
  return result
end

return M

-- Shows a question with its whole command or diff. The window does not take the focus,
-- so that a key which was meant for a file can never approve anything.
local M = {}

---@class keel.Question
---@field id string
---@field win? integer
---@field actions lsp.MessageActionItem[]
---@field thread thread The request's handler, which waits for the answer.

--- The oldest first.
---@type keel.Question[]
local open = {}

---@param question keel.Question
---@param action? { title: string, note?: string }
local function settle(question, action)
  for index, each in ipairs(open) do
    if each == question then
      table.remove(open, index)
      vim.schedule(function()
        if question.win then
          pcall(vim.api.nvim_win_close, question.win, true) -- The user may have closed it.
        end
        coroutine.resume(question.thread, action or vim.NIL)
      end)
      return
    end
  end
end

--- The last choice is always the one that refuses.
---@param question keel.Question
---@param note string For the model.
local function refuse(question, note)
  settle(question, { title = question.actions[#question.actions].title, note = note })
end

---@param question keel.Question
---@param asked { title: string, detail: string }
local function show(question, asked)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, vim.split(asked.title .. '\n' .. asked.detail, '\n'))
  vim.bo[buf].syntax = asked.detail:match('^@@ ') and 'diff' or ''
  local title = { end_row = 1, hl_group = 'Title', strict = false }
  vim.api.nvim_buf_set_extmark(buf, vim.api.nvim_create_namespace('keel'), 0, 0, title)

  local choices = {}
  for number, action in ipairs(question.actions) do
    choices[number] = ('[%d] %s'):format(number, vim.fn.strtrans(action.title))
    vim.keymap.set('n', tostring(number), function()
      settle(question, action)
    end, { buffer = buf, desc = action.title })
  end
  vim.keymap.set('n', 'r', function()
    vim.ui.input({ prompt = 'Refuse, and tell the model: ' }, function(note)
      if note then
        refuse(question, note)
      end
    end)
  end, { buffer = buf, desc = 'Refuse with a word to the model' })
  if #choices > 2 then -- They name patterns, which the bar would cut short.
    vim.api.nvim_buf_set_lines(buf, -1, -1, true, vim.list_extend({ '' }, choices))
    choices = { choices[1], '…', choices[#choices] }
  end
  vim.bo[buf].modifiable, vim.bo[buf].bufhidden = false, 'wipe'

  local win = vim.api.nvim_open_win(buf, false, { split = 'below', win = -1, style = 'minimal' })
  local options = vim.wo[win][0]
  options.wrap, options.foldenable, options.winfixheight = true, false, true
  local rows = vim.api.nvim_win_text_height(win, {}).all
  local height = math.min(rows, math.floor(vim.o.lines / 2))
  local more = rows > height and ('%d more lines below  '):format(rows - height) or ''
  local bar = table.concat(choices, '  '):gsub('%%', '%%%%')
  options.winbar = ('%%#Question#%s%%*%%=%%#WarningMsg#%s%%*:Keel answer N'):format(bar, more)
  options.statusline = 'Keel is waiting for your answer. To say why not: :Keel refuse WORDS'
  vim.api.nvim_win_set_height(win, height + 1)
  question.win = win
  vim.api.nvim_create_autocmd('BufWipeout', {
    buffer = buf,
    callback = function()
      settle(question)
    end,
  })
end

---@type lsp.Handler
function M.ask(_, params)
  local question = { id = params.keel.id, actions = params.actions, thread = coroutine.running() }
  table.insert(open, question)
  local function try()
    if vim.fn.getcmdwintype() ~= '' then -- No window can open beside that one.
      vim.defer_fn(try, 200)
    elseif vim.list_contains(open, question) then
      show(question, params.keel)
    end
  end
  try()
  return coroutine.yield()
end

--- Answers the oldest question, or without a number goes to it.
---@param choice string
function M.answer(choice)
  local question = open[1]
  if not (question and question.win) then
    vim.notify('Keel has no open question.', vim.log.levels.WARN)
  elseif choice == '' then
    vim.api.nvim_set_current_win(question.win)
  elseif question.actions[tonumber(choice)] then
    settle(question, question.actions[tonumber(choice)])
  else
    vim.notify(('Answer with 1 to %d.'):format(#question.actions), vim.log.levels.ERROR)
  end
end

--- Refuses the oldest question.
---@param note string
function M.refuse(note)
  if open[1] then
    refuse(open[1], note)
  else
    vim.notify('Keel has no open question.', vim.log.levels.WARN)
  end
end

---@type lsp.Handler
function M.withdraw(_, params)
  for _, question in ipairs(open) do
    if question.id == params.id then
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

-- The window that shows a question while the chat is hidden.
local chat_buffer = require('keel.chat.buffer')
local questions = require('keel.questions')

local M = {}

--- Opens the window without focusing it. Closing it without an answer counts as a rejection.
---@param question keel.Question
---@return integer win
function M.open(question)
  local buf, info = chat_buffer.create_scratch(), question.info
  local session_label = questions.session_label(question)
  local heading = session_label and session_label .. '\n' .. info.title or info.title
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, vim.split(heading .. '\n' .. info.detail, '\n'))
  vim.bo[buf].syntax = info.uri and 'diff' or ''
  local title = { end_row = session_label and 2 or 1, hl_group = 'Title', strict = false }
  vim.api.nvim_buf_set_extmark(buf, vim.api.nvim_create_namespace('keel'), 0, 0, title)

  local choices = {}
  for _, choice in ipairs(question.choices) do
    table.insert(choices, ('[%s] %s'):format(choice.key, choice.label))
    vim.keymap.set('n', choice.key, function()
      questions.choose(question, choice)
    end, { buffer = buf, desc = choice.label })
  end
  vim.keymap.set('n', 'r', function()
    questions.prompt_for_note(question)
  end, { buffer = buf, desc = questions.note_label(question) })
  if #choices > 2 then -- These name command patterns, which are too long for the winbar.
    vim.api.nvim_buf_set_lines(buf, -1, -1, true, vim.list_extend({ '' }, choices))
    choices = { choices[1], '…', choices[#choices] }
  end
  vim.bo[buf].modifiable, vim.bo[buf].bufhidden = false, 'wipe'

  local win = vim.api.nvim_open_win(buf, false, { split = 'below', win = -1, style = 'minimal' })
  local options = vim.wo[win][0]
  options.wrap, options.foldenable, options.winfixheight = true, false, true
  local rows = vim.api.nvim_win_text_height(win, {}).all
  local height = math.min(rows, math.floor(vim.o.lines / 2))
  local overflow = rows > height and ('%d more lines below  '):format(rows - height) or ''
  local bar = table.concat(choices, '  '):gsub('%%', '%%%%')
  options.winbar = ('%%#Question#%s%%*%%=%%#WarningMsg#%s%%*:Keel answer N'):format(bar, overflow)
  options.statusline = 'Keel is waiting for your answer.'
    .. (questions.note_label(question) and ' To give a reason: :Keel refuse WORDS' or '')
  vim.api.nvim_win_set_height(win, height + 1)
  vim.api.nvim_create_autocmd('BufWipeout', {
    buffer = buf,
    callback = function()
      if question.win == win then -- Otherwise the question has moved to another window.
        questions.dismiss(question)
      end
    end,
  })
  return win
end

return M

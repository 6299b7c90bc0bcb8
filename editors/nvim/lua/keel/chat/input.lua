-- The buffer in which a prompt is written: its draft, earlier prompts, and sending.
local attachments = require('keel.chat.attachments')
local draft = require('keel.chat.draft')
local later = require('keel.later')
local page = require('keel.chat.page')
local panel = require('keel.chat.panel')
local server = require('keel.server')

local M = {}

local namespace = vim.api.nvim_create_namespace('keel.chat.input')
---@type integer?
local buf
local is_sending = false
--- While earlier prompts are browsed: the draft, then those, and which of them is shown.
---@type { texts: string[], at: integer }?
local recalled

---@return string
local function text()
  return table.concat(vim.api.nvim_buf_get_lines(M.buffer(), 0, -1, true), '\n')
end

---@param new string
local function put(new)
  local lines = vim.split(new, '\n')
  vim.api.nvim_buf_set_lines(M.buffer(), 0, -1, true, lines)
  for _, win in ipairs(vim.fn.win_findbuf(M.buffer())) do
    vim.api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
  end
end

---@param input integer
local function keep_draft(input)
  local path, is_due = draft.path(), false
  vim.api.nvim_buf_set_lines(input, 0, -1, true, draft.read(path))
  local function save()
    if is_due and vim.api.nvim_buf_is_loaded(input) then
      is_due = false
      if recalled then
        recalled.texts[recalled.at] = text() -- As in a shell, each keeps what is typed into it.
      end
      local kept = recalled and recalled.texts[1] or ''
      draft.write(path, kept:match('%S') and kept or text())
      M.decorate()
    end
  end
  vim.api.nvim_buf_attach(input, false, {
    on_lines = function()
      is_due = true
      later.schedule(save)
    end,
  })
  vim.api.nvim_create_autocmd('BufUnload', { buffer = input, callback = save })
end

---@return integer
function M.buffer()
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    buf, recalled = page.scratch(), nil
    keep_draft(buf)
    require('keel.chat.completion').attach(buf)
    require('keel.chat.keys').for_input(buf)
    vim.bo[buf].filetype = 'keelinput'
  end
  return buf
end

--- Shows the attachments under the text, and a hint in its place while there is none.
function M.decorate()
  local input = M.buffer()
  vim.api.nvim_buf_clear_namespace(input, namespace, 0, -1)
  local labels = vim.tbl_map(function(each)
    return { { '+ ' .. each.label, 'KeelKey' }, { '  gd removes', 'KeelMuted' } }
  end, attachments.all())
  vim.api.nvim_buf_set_extmark(input, namespace, vim.api.nvim_buf_line_count(input) - 1, 0, {
    virt_lines = labels,
    virt_text = text() == '' and { { 'Ask, or describe a change…', 'KeelMuted' } } or nil,
    virt_text_pos = 'overlay',
  })
  panel.update()
end

--- What was already written stays, under the new text.
---@param new string
function M.prepend(new)
  local old = text()
  if not vim.startswith(old, new) then
    put(old:match('%S') and new .. '\n\n' .. old or new)
  end
end

--- The text stays until the server has stored it, so a failure loses nothing.
---@param delivery 'steer'|'queue'
function M.send(delivery)
  local written, sent_with, prompt = text(), attachments.all(), attachments.fields()
  if type(prompt) == 'string' then
    return vim.notify(prompt, vim.log.levels.ERROR)
  elseif is_sending then
    return vim.notify('Keel is still taking the last prompt.')
  elseif not written:match('%S') then
    return
  end
  prompt.text, prompt.delivery = vim.trim(written), delivery
  is_sending = true
  server.execute('keel.prompt', prompt, function()
    is_sending = false
    attachments.remove(sent_with)
    local now = text()
    local set_aside = recalled and recalled.at > 1 and recalled.texts[1] or ''
    recalled = nil
    put(set_aside .. (vim.startswith(now, written) and now:sub(#written + 1) or now))
    page.follow()
  end, function()
    is_sending = false
  end)
end

--- Goes through the earlier prompts, and back to the draft.
---@param step 1|-1 1 is older.
function M.recall(step)
  if recalled then
    recalled.texts[recalled.at] = text()
    recalled.at = math.min(math.max(recalled.at + step, 1), #recalled.texts)
    put(recalled.texts[recalled.at])
  elseif step == 1 then
    server.execute('keel.history', {}, function(history)
      recalled = recalled or { texts = vim.list_extend({ text() }, history), at = 1 }
      M.recall(step)
    end)
  end
end

function M.detach()
  local function remove(chosen)
    attachments.remove({ chosen })
    M.decorate()
  end
  local all = attachments.all()
  if #all <= 1 then
    return remove(all[1])
  end
  vim.ui.select(all, {
    prompt = 'Remove the attachment:',
    format_item = function(each)
      return each.label
    end,
  }, remove)
end

return M

-- The chat's input buffer: sends prompts, recalls earlier ones and saves the unsent draft.
local async = require('keel.async')
local attachments = require('keel.chat.attachments')
local chat_buffer = require('keel.chat.buffer')
local panel = require('keel.chat.panel')
local server = require('keel.server')

local M = {}

local PRIVATE_FOLDER, PRIVATE_FILE = '0700', tonumber('600', 8)

local namespace = vim.api.nvim_create_namespace('keel.chat.input')
---@type integer?
local buf
local is_sending = false
--- Set while the user browses earlier prompts. `texts[1]` is the draft, and `index` is shown.
---@type { texts: string[], index: integer }?
local history
--- The file that holds the draft's images, and the images that were last written to it.
---@type { path: string, images: keel.PastedImage[] }?
local saved_images

--- Returns the file that holds the current folder's draft. Only the user can read it.
---@return string
local function draft_path()
  local state = vim.fn.stdpath('state') --[[@as string]]
  return vim.fs.joinpath(state, 'keel', 'drafts', vim.fn.sha256(vim.fn.getcwd(-1, -1)))
end

---@param path string
---@return string[]
local function read_draft(path)
  return vim.uv.fs_stat(path) and vim.iter(io.lines(path)):totable() or {}
end

---@param path string
---@param text string
local function write_draft(path, text)
  if text == '' then
    os.remove(path)
    return
  end
  local ok, err = pcall(function()
    vim.fn.mkdir(vim.fs.dirname(path), 'p', PRIVATE_FOLDER)
    local file = assert(vim.uv.fs_open(path, 'w', PRIVATE_FILE))
    local written, failure = vim.uv.fs_write(file, text .. '\n')
    vim.uv.fs_close(file)
    assert(written, failure)
  end)
  if not ok then
    vim.notify_once(('Keel cannot save your draft: %s'):format(err), vim.log.levels.WARN)
  end
end

---@param path string
local function load_images(path)
  local ok, images = pcall(vim.json.decode, read_draft(path)[1] or '[]')
  if not ok then
    vim.notify(("Keel cannot restore your draft's images: %s"):format(images), vim.log.levels.WARN)
  end
  saved_images = { path = path, images = ok and images or {} }
  attachments.add_images(saved_images.images)
end

local function save_images()
  local images = attachments.images()
  if saved_images and not vim.deep_equal(images, saved_images.images) then
    saved_images.images = images
    write_draft(saved_images.path, #images > 0 and vim.json.encode(images) or '')
  end
end

---@return string
local function get_text()
  return table.concat(vim.api.nvim_buf_get_lines(M.buffer(), 0, -1, true), '\n')
end

---@param text string
local function set_text(text)
  local lines = vim.split(text, '\n')
  vim.api.nvim_buf_set_lines(M.buffer(), 0, -1, true, lines)
  for _, win in ipairs(vim.fn.win_findbuf(M.buffer())) do
    vim.api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
  end
end

--- Loads the saved draft into the buffer, and saves it again after each change.
---@param input integer
local function persist_draft(input)
  local path, is_dirty = draft_path(), false
  vim.api.nvim_buf_set_lines(input, 0, -1, true, read_draft(path))
  load_images(path .. '.images')
  local function save()
    if is_dirty and vim.api.nvim_buf_is_loaded(input) then
      is_dirty = false
      if history then
        -- As in a shell, edits to a recalled prompt last while the user browses.
        history.texts[history.index] = get_text()
      end
      local draft = history and history.texts[1] or ''
      write_draft(path, draft:match('%S') and draft or get_text())
      M.decorate()
    end
  end
  vim.api.nvim_buf_attach(input, false, {
    on_lines = function()
      is_dirty = true
      async.schedule(save)
    end,
  })
  vim.api.nvim_create_autocmd('BufUnload', { buffer = input, callback = save })
end

---@return integer
function M.buffer()
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    buf, history = chat_buffer.create_scratch(), nil
    persist_draft(buf)
    require('keel.chat.completion').attach(buf)
    require('keel.chat.keymaps').setup_input(buf)
    vim.bo[buf].filetype = 'keelinput'
  end
  return buf
end

--- Call this after the text or the attachments change. It saves the attached images, and shows the
--- attachments below the text and a placeholder while the input is empty.
function M.decorate()
  local input = M.buffer()
  save_images()
  vim.api.nvim_buf_clear_namespace(input, namespace, 0, -1)
  local labels = vim.tbl_map(function(attachment)
    return { { '+ ' .. attachment.label, 'KeelKey' }, { '  gd removes', 'KeelMuted' } }
  end, attachments.all())
  vim.api.nvim_buf_set_extmark(input, namespace, vim.api.nvim_buf_line_count(input) - 1, 0, {
    virt_lines = labels,
    virt_text = get_text() == '' and { { 'Ask, or describe a change…', 'KeelMuted' } } or nil,
    virt_text_pos = 'overlay',
  })
  panel.update()
end

--- Inserts text above whatever is already typed, unless it is already the first paragraph there.
---@param text string
function M.prepend(text)
  local old = get_text()
  if not vim.startswith(old .. '\n\n', text .. '\n\n') then
    set_text(old:match('%S') and text .. '\n\n' .. old or text)
  end
end

--- Sends the prompt. The text stays in the input until the server has accepted it.
---@param delivery 'steer'|'queue'
function M.send(delivery)
  local text, sent_attachments, prompt = get_text(), attachments.all(), attachments.prompt_fields()
  if type(prompt) == 'string' then
    return vim.notify(prompt, vim.log.levels.ERROR)
  elseif is_sending then
    return vim.notify('Keel is still sending the last prompt.')
  elseif not text:match('%S') then
    return
  end
  prompt.text, prompt.delivery = vim.trim(text), delivery
  is_sending = true
  server.execute('keel.prompt', prompt, function()
    is_sending = false
    attachments.remove(sent_attachments)
    local current = get_text()
    local draft = history and history.index > 1 and history.texts[1] or ''
    history = nil
    set_text(draft .. (vim.startswith(current, text) and current:sub(#text + 1) or current))
    chat_buffer.scroll_to_end()
  end, function()
    is_sending = false
  end)
end

--- Steps through earlier prompts, and back to the draft.
---@param step 1|-1 1 goes to an older prompt.
function M.recall(step)
  if history then
    history.texts[history.index] = get_text()
    history.index = math.min(math.max(history.index + step, 1), #history.texts)
    set_text(history.texts[history.index])
  elseif step == 1 then
    server.execute('keel.history', {}, function(prompts)
      history = history or { texts = vim.list_extend({ get_text() }, prompts), index = 1 }
      M.recall(step)
    end)
  end
end

function M.remove_attachment()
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
    format_item = function(attachment)
      return attachment.label
    end,
  }, remove)
end

return M

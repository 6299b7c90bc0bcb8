-- What goes with the next prompt: the file that the user was last in, and their attachments.
local server = require('keel.server')

local M = {}

---@class keel.Attachment
---@field kind 'selection'|'diagnostics'|'diff'|'image'
---@field label string
---@field buf? integer
---@field mark? integer The extmark that tracks the selected lines while the file is edited.
---@field image? keel.PastedImage

---@class keel.AttachOptions
---@field line1? integer
---@field line2? integer
---@field path? string

local MAX_IMAGE_MB = 20
local WHOLE_FILE = { start = { line = 0, character = 0 }, ['end'] = { line = 1e9, character = 0 } }

local namespace = vim.api.nvim_create_namespace('keel.chat.selection')
---@type keel.Attachment[]
local attached = {}
---@type integer?
local last_file

--- Returns `buf` if it is a loaded file buffer, and otherwise nil.
---@param buf? integer
---@return integer?
local function file_buffer(buf)
  return buf and vim.api.nvim_buf_is_loaded(buf) and server.is_file(buf) and buf or nil
end

---@param buf integer
---@return string
local function display_name(buf)
  return vim.fn.fnamemodify(vim.api.nvim_buf_get_name(buf), ':~:.')
end

--- Returns the buffer that the next prompt is about.
---@return integer?
local function prompt_file()
  for _, attachment in ipairs(attached) do
    if attachment.buf then
      return file_buffer(attachment.buf)
    end
  end
  return file_buffer(last_file)
end

--- Each function returns an attachment or an error message.
---@type table<string, fun(options: keel.AttachOptions): keel.Attachment|string>
local CONSTRUCTORS = {
  selection = function(options)
    local buf = file_buffer(vim.api.nvim_get_current_buf())
    if not buf then
      return 'Keel can only attach lines of a file.'
    end
    local from = options.line1 or vim.fn.line('.')
    local to = options.line2 or from
    local mark = vim.api.nvim_buf_set_extmark(buf, namespace, from - 1, 0, { end_row = to - 1 })
    local label = ('%s:%d-%d'):format(display_name(buf), from, to)
    return { kind = 'selection', label = label, buf = buf, mark = mark }
  end,
  diagnostics = function()
    local buf = file_buffer(last_file)
    if not buf or #vim.diagnostic.get(buf) == 0 then
      return 'This file has no diagnostics to attach.'
    end
    return { kind = 'diagnostics', label = 'diagnostics of ' .. display_name(buf), buf = buf }
  end,
  diff = function()
    return { kind = 'diff', label = 'git diff' }
  end,
  image = function(options)
    local path = vim.fs.normalize(options.path or '', { expand_env = false })
    local stat = vim.uv.fs_stat(path)
    local handle = stat and stat.type == 'file' and io.open(path, 'rb')
    if not (stat and handle) then
      return ('Cannot read `%s`. Give the path of an image.'):format(path)
    end
    local bytes = stat.size <= MAX_IMAGE_MB * 2 ^ 20 and handle:read('*a')
    handle:close()
    if not bytes then
      return ('`%s` is over %d MB. Attach a smaller image.'):format(path, MAX_IMAGE_MB)
    end
    local image = { name = vim.fs.basename(path), data = vim.base64.encode(bytes) }
    return { kind = 'image', label = image.name, image = image }
  end,
}

--- Remembers the current buffer, if it is a file.
function M.remember_current_file()
  last_file = file_buffer(vim.api.nvim_get_current_buf()) or last_file
end

---@return string?
function M.file_name()
  local buf = prompt_file()
  return buf and display_name(buf)
end

---@param kind string
---@param options keel.AttachOptions
---@return boolean is_added
function M.add(kind, options)
  M.remember_current_file()
  local new = CONSTRUCTORS[kind](options)
  if type(new) == 'string' then
    vim.notify(new, vim.log.levels.ERROR)
    return false
  end
  local replaced = vim.tbl_filter(function(old)
    -- A prompt can have many images, but one attachment of each other kind, all from one file.
    local is_other_file = old.buf and new.buf and old.buf ~= new.buf
    return is_other_file or old.kind == kind and kind ~= 'image'
  end, attached)
  if replaced[1] and replaced[1].label ~= new.label then
    local message = 'That replaced %s. Use @ to mention more files.'
    vim.notify(message:format(replaced[1].label), vim.log.levels.WARN)
  end
  M.remove(replaced)
  table.insert(attached, new)
  return true
end

--- Attaches images that were read earlier, except those that are already attached.
---@param images keel.PastedImage[]
function M.add_images(images)
  for _, image in ipairs(images) do
    local is_attached = vim.iter(M.images()):any(function(other)
      return vim.deep_equal(other, image)
    end)
    if not is_attached then
      table.insert(attached, { kind = 'image', label = image.name, image = image })
    end
  end
end

---@return keel.PastedImage[]
function M.images()
  local images = {}
  for _, attachment in ipairs(attached) do
    images[#images + 1] = attachment.image
  end
  return images
end

---@param removed keel.Attachment[]
function M.remove(removed)
  attached = vim.tbl_filter(function(attachment)
    return not vim.list_contains(removed, attachment)
  end, attached)
  for _, attachment in ipairs(removed) do
    if attachment.mark and file_buffer(attachment.buf) then
      vim.api.nvim_buf_del_extmark(attachment.buf, namespace, attachment.mark)
    end
  end
end

---@return keel.Attachment[]
function M.all()
  return vim.list_slice(attached)
end

--- Returns the attachments as fields of `keel.prompt`, or an error message if they cannot be sent.
---@return table|string
function M.prompt_fields()
  local buf = prompt_file()
  local fields = { uri = buf and vim.uri_from_bufnr(buf) }
  for _, attachment in ipairs(attached) do
    if attachment.buf and not buf then
      local message = 'The file of `%s` is closed. Remove that attachment with gd.'
      return message:format(attachment.label)
    elseif attachment.mark then
      local extmark = vim.api.nvim_buf_get_extmark_by_id(
        attachment.buf,
        namespace,
        attachment.mark,
        { details = true }
      )
      local last = math.max(extmark[1], assert(extmark[3]).end_row)
      fields.range = require('keel.actions').line_range(extmark[1] + 1, last + 1)
    elseif attachment.kind == 'diagnostics' then
      fields.diagnostics = require('keel.actions').diagnostics(fields.uri, WHOLE_FILE)
    elseif attachment.kind == 'diff' then
      fields.gitDiff = true
    else
      fields.images = vim.list_extend(fields.images or {}, { attachment.image })
    end
  end
  return fields
end

return M

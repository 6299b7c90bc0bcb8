-- What goes with the next prompt: the file that the user was last in, and what they attached.
local server = require('keel.server')

local M = {}

---@class keel.Attachment
---@field kind 'selection'|'diagnostics'|'diff'|'image'
---@field label string
---@field buf? integer
---@field mark? integer Follows the selected lines while the file is edited.
---@field image? { name: string, data: string }

---@class keel.AttachOptions
---@field line1? integer
---@field line2? integer
---@field path? string

local LARGEST_IMAGE_MB = 20
local EVERY_LINE = { start = { line = 0, character = 0 }, ['end'] = { line = 1e9, character = 0 } }

local namespace = vim.api.nvim_create_namespace('keel.chat.selection')
---@type keel.Attachment[]
local attached = {}
---@type integer?
local last_file

---@param buf? integer
---@return integer?
local function if_file(buf)
  return buf and vim.api.nvim_buf_is_loaded(buf) and server.is_file(buf) and buf or nil
end

---@param buf integer
---@return string
local function name_of(buf)
  return vim.fn.fnamemodify(vim.api.nvim_buf_get_name(buf), ':~:.')
end

--- The file of the next prompt.
---@return integer?
local function file()
  for _, each in ipairs(attached) do
    if each.buf then
      return if_file(each.buf)
    end
  end
  return if_file(last_file)
end

--- Each gives an attachment, or says why there is none.
---@type table<string, fun(options: keel.AttachOptions): keel.Attachment|string>
local MAKERS = {
  selection = function(options)
    local buf = if_file(vim.api.nvim_get_current_buf())
    if not buf then
      return 'Keel can only attach lines of a file.'
    end
    local from = options.line1 or vim.fn.line('.')
    local to = options.line2 or from
    local mark = vim.api.nvim_buf_set_extmark(buf, namespace, from - 1, 0, { end_row = to - 1 })
    local label = ('%s:%d-%d'):format(name_of(buf), from, to)
    return { kind = 'selection', label = label, buf = buf, mark = mark }
  end,
  diagnostics = function()
    local buf = if_file(last_file)
    if not buf or #vim.diagnostic.get(buf) == 0 then
      return 'This file has no diagnostics to attach.'
    end
    return { kind = 'diagnostics', label = 'diagnostics of ' .. name_of(buf), buf = buf }
  end,
  diff = function()
    return { kind = 'diff', label = 'git diff' }
  end,
  image = function(options)
    local path = vim.fs.normalize(options.path or '', { expand_env = false })
    local found = vim.uv.fs_stat(path)
    local handle = found and found.type == 'file' and io.open(path, 'rb')
    if not (found and handle) then
      return ('Cannot read `%s`. Give the path of an image.'):format(path)
    end
    local bytes = found.size <= LARGEST_IMAGE_MB * 2 ^ 20 and handle:read('*a')
    handle:close()
    if not bytes then
      return ('`%s` is over %d MB. Attach a smaller image.'):format(path, LARGEST_IMAGE_MB)
    end
    local image = { name = vim.fs.basename(path), data = vim.base64.encode(bytes) }
    return { kind = 'image', label = image.name, image = image }
  end,
}

--- Remembers the current buffer, if it is a file.
function M.note_file()
  last_file = if_file(vim.api.nvim_get_current_buf()) or last_file
end

---@return string?
function M.file_name()
  local buf = file()
  return buf and name_of(buf)
end

---@param kind string
---@param options keel.AttachOptions
---@return boolean is_added
function M.add(kind, options)
  M.note_file()
  local new = MAKERS[kind](options)
  if type(new) == 'string' then
    vim.notify(new, vim.log.levels.ERROR)
    return false
  end
  local replaced = vim.tbl_filter(function(old)
    local is_other_file = old.buf and new.buf and old.buf ~= new.buf -- A prompt has one file.
    return is_other_file or old.kind == kind and kind ~= 'image'
  end, attached)
  if replaced[1] and replaced[1].label ~= new.label then
    local words = 'That replaced %s. Name more files with @.'
    vim.notify(words:format(replaced[1].label), vim.log.levels.WARN)
  end
  M.remove(replaced)
  table.insert(attached, new)
  return true
end

---@param some keel.Attachment[]
function M.remove(some)
  attached = vim.tbl_filter(function(each)
    return not vim.list_contains(some, each)
  end, attached)
  for _, each in ipairs(some) do
    if each.mark and if_file(each.buf) then
      vim.api.nvim_buf_del_extmark(each.buf, namespace, each.mark)
    end
  end
end

---@return keel.Attachment[]
function M.all()
  return vim.list_slice(attached)
end

--- Their fields of `keel.prompt`, or else why they cannot be sent.
---@return table|string
function M.fields()
  local buf = file()
  local fields = { uri = buf and vim.uri_from_bufnr(buf) }
  for _, each in ipairs(attached) do
    if each.buf and not buf then
      return ('The file of `%s` is closed. Remove that attachment with gd.'):format(each.label)
    elseif each.mark then
      local at = vim.api.nvim_buf_get_extmark_by_id(each.buf, namespace, each.mark, {
        details = true,
      })
      local last = math.max(at[1], assert(at[3]).end_row)
      fields.range =
        { start = { line = at[1], character = 0 }, ['end'] = { line = last + 1, character = 0 } }
    elseif each.kind == 'diagnostics' then
      fields.diagnostics = require('keel.actions').diagnostics(fields.uri, EVERY_LINE)
    elseif each.kind == 'diff' then
      fields.gitDiff = true
    else
      fields.images = vim.list_extend(fields.images or {}, { each.image })
    end
  end
  return fields
end

return M

-- Builds rows. A row is one line of the chat, with its highlights and what it belongs to.
local M = {}

--- A highlight. Columns are 0-based byte offsets, and `to` is exclusive.
---@class keel.Span
---@field from integer
---@field to integer
---@field group? string The highlight group. If nil, the text is concealed.

---@class keel.Row
---@field text string
---@field spans? keel.Span[]
---@field block? keel.MarkdownBlock The Markdown block that contains the row.
---@field offset? integer The row's 0-based line in that block.
---@field shaded? boolean Whether it has the background of a code block.
---@field bar? string The highlight group of a bar in the margin, which text cannot imitate.
---@field index? integer The index of the row's chat item.
---@field on_enter? fun()
---@field queued_id? integer The id of the queued prompt that the row shows.
---@field question? keel.Question
---@field choice? integer The index of the question's choice that the row shows.

local DIFF_GROUPS = { ['+'] = 'KeelPlus', ['-'] = 'KeelMinus', ['@'] = 'KeelMuted' }

--- Builds one row from chunks, each a text and an optional highlight group.
---@param ... { [1]: string, [2]: string? }
---@return keel.Row
function M.line(...)
  local text, spans = '', {}
  for _, chunk in ipairs({ ... }) do
    local from = #text
    text = text .. chunk[1]:gsub('%c', ' ')
    if chunk[2] then
      table.insert(spans, { from = from, to = #text, group = chunk[2] })
    end
  end
  return { text = text, spans = spans }
end

---@param text string
---@return string[]
function M.split(text)
  return vim.split((text:gsub('\r?\n$', '')), '\r?\n')
end

---@param text string
---@param group? string
---@return keel.Row[]
function M.plain(text, group)
  return vim.tbl_map(function(line)
    return { text = line, spans = group and { { from = 0, to = #line, group = group } } }
  end, M.split(text))
end

---@param line string
---@return keel.Span[]?
function M.diff_spans(line)
  local group = DIFF_GROUPS[line:sub(1, 1)]
  return group and { { from = 0, to = #line, group = group } }
end

---@param text string
---@return keel.Row[]
function M.diff(text)
  return vim.tbl_map(function(line)
    return { text = line, spans = M.diff_spans(line) }
  end, M.split(text))
end

--- Sets these fields on every row, and returns the rows.
---@param rows keel.Row[]
---@param fields table
---@return keel.Row[]
function M.set_fields(rows, fields)
  for _, row in ipairs(rows) do
    for name, value in pairs(fields) do
      row[name] = value
    end
  end
  return rows
end

return M

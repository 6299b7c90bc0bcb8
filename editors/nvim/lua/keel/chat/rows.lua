-- A row is one line of the chat, with its colours and what it stands for.
local M = {}

--- Columns are bytes from 0, and `to` is past the end.
---@class keel.Span
---@field from integer
---@field to integer
---@field group? string Without one, the text is concealed.

---@class keel.Row
---@field text string
---@field spans? keel.Span[]
---@field passage? keel.Passage The Markdown that it is part of.
---@field offset? integer Its line in that passage, from 0.
---@field shaded? boolean
---@field bar? string The group of a bar in the margin, where no text can put one.
---@field index? integer Its item.
---@field press? fun() What Enter does.
---@field question? keel.Question
---@field choice? integer

local DIFF_GROUPS = { ['+'] = 'KeelPlus', ['-'] = 'KeelMinus', ['@'] = 'KeelMuted' }

--- One row from pieces, each a text and perhaps its group.
---@param ... { [1]: string, [2]: string? }
---@return keel.Row
function M.line(...)
  local text, spans = '', {}
  for _, piece in ipairs({ ... }) do
    local from = #text
    text = text .. piece[1]:gsub('%c', ' ')
    if piece[2] then
      table.insert(spans, { from = from, to = #text, group = piece[2] })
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

--- Gives all the rows these fields.
---@param rows keel.Row[]
---@param fields table
---@return keel.Row[]
function M.with(rows, fields)
  for _, row in ipairs(rows) do
    for name, value in pairs(fields) do
      row[name] = value
    end
  end
  return rows
end

return M

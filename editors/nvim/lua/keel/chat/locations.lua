-- Finds file locations such as `src/a.py:12` in the chat's text.
local M = {}

local PATH = '[%w_.~/+\128-\255-]+'

--- Returns the paths that have a line number. Without one, a path could be ordinary prose.
---@param text string
---@return keel.Span[]
function M.spans(text)
  local spans = {}
  for from, path, to in text:gmatch('()(' .. PATH .. ')()') do
    local line = path:match('%.%a%w*$') and text:match('^:%d[%d-]*', to)
    if line and not vim.startswith(path, '//') then
      table.insert(spans, { from = from - 1, to = to - 1 + #line, group = 'KeelPlace' })
    end
  end
  return spans
end

--- Returns the location or path at a column, or else the first location in the line.
---@param text string
---@param column integer 0-based.
---@return string?
function M.at_column(text, column)
  for from, path, to in text:gmatch('()(' .. PATH .. ')()') do
    local line = text:match('^:%d+', to) or ''
    local location = path:gsub('%.+$', '') .. line
    if from <= column + 1 and column + 1 < to + #line and location:match('[./]') then
      return location
    end
  end
  local first = M.spans(text)[1]
  return first and text:match('^.-:%d+', first.from + 1)
end

return M

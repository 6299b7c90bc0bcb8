-- File positions in the chat's text, such as `src/a.py:12`.
local M = {}

local PATH = '[%w_.~/+\128-\255-]+'

--- Those with a line number, which are plainly not prose.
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

--- The position or path at a column, or else the line's first position.
---@param text string
---@param column integer From 0.
---@return string?
function M.near(text, column)
  for from, path, to in text:gmatch('()(' .. PATH .. ')()') do
    local line = text:match('^:%d+', to) or ''
    local place = path:gsub('%.+$', '') .. line
    if from <= column + 1 and column + 1 < to + #line and place:match('[./]') then
      return place
    end
  end
  local first = M.spans(text)[1]
  return first and text:match('^.-:%d+', first.from + 1)
end

return M

-- Colours Markdown. Tree-sitter never sees the buffer, only a short passage that is in view.
-- So the cost does not grow with the session, and an open code fence ends with its item.
local rows = require('keel.chat.rows')

local M = {}

--- A paragraph, a code block, or a part of a long one.
---@class keel.Passage
---@field source string
---@field spans? table<integer, keel.Span[]> By line, from 0.

local PASSAGE_LINES = 80
local PASSAGE_BYTES = 20000
--- Code has a shade instead, and nothing is checked for spelling.
local IGNORED = { spell = true, nospell = true, ['markup.raw.block'] = true }

---@param source string
---@return table<integer, keel.Span[]>
local function parse(source)
  local lines, found = vim.split(source, '\n'), {}
  local parser = vim.treesitter.get_string_parser(source, 'markdown')
  parser:parse(true)
  parser:for_each_tree(function(tree, owner)
    local query = vim.treesitter.query.get(owner:lang(), 'highlights')
    if not query then
      return
    end
    local may_conceal = owner:lang() == 'markdown_inline' and owner:parent() == parser
    for id, node in query:iter_captures(tree:root(), source) do
      local name = query.captures[id]
      local is_shown = name ~= 'conceal' and not IGNORED[name] and not vim.startswith(name, '_')
      if is_shown or name == 'conceal' and may_conceal then
        local group = is_shown and ('@%s.%s'):format(name, owner:lang()) or nil
        local first, from, last, to = node:range()
        for line = first, math.min(last, #lines - 1) do
          found[line] = found[line] or {}
          table.insert(found[line], {
            from = line == first and from or 0,
            to = line == last and to or #lines[line + 1],
            group = group,
          })
        end
      end
    end
  end)
  return found
end

---@param line string
---@param fence string The line that opened the code block.
---@return boolean
local function closes(line, fence)
  local run = line:match('^%s*(```+)%s*$') or line:match('^%s*(~~~+)%s*$')
  return run ~= nil and vim.startswith(run, fence:match('^[`~]+'))
end

---@param text string
---@param earlier? keel.Row[] Its rows before it grew, whose passages need no second parse.
---@return keel.Row[]
function M.rows(text, earlier)
  local known, all, pending = {}, {}, {}
  for _, row in ipairs(earlier or {}) do
    if row.passage then
      known[row.passage.source] = row.passage
    end
  end
  ---@type string?
  local fence

  local function end_passage()
    local lines = { fence }
    for _, row in ipairs(pending) do
      row.offset = #lines
      table.insert(lines, row.text)
    end
    local source = table.concat(lines, '\n') .. '\n'
    if #source <= PASSAGE_BYTES then
      rows.with(pending, { passage = known[source] or { source = source } })
    end
    pending = {}
  end

  for _, line in ipairs(rows.split((text:gsub('^[\r\n]+', '')))) do
    local opener = not fence and (line:match('^%s*(```+[^`]*)$') or line:match('^%s*(~~~+.*)$'))
    if opener or fence and closes(line, fence) then
      end_passage()
      fence = opener or nil
      table.insert(all, rows.with(rows.plain(line, 'KeelMuted'), { shaded = true })[1])
    else
      local follows_gap = #pending > 0 and pending[#pending].text == '' and line:match('^%S')
      if #pending == PASSAGE_LINES or follows_gap and not fence then
        end_passage()
      end
      local spans = fence and fence:match('^[`~]+%s*diff') and rows.diff_spans(line) or nil
      table.insert(pending, { text = line, shaded = fence ~= nil, spans = spans })
      table.insert(all, pending[#pending])
    end
  end
  end_passage()
  return all
end

---@param row keel.Row
---@return keel.Span[]
function M.spans(row)
  local passage = row.passage
  if not passage then
    return {}
  end
  passage.spans = passage.spans or parse(passage.source)
  return passage.spans[row.offset] or {}
end

return M

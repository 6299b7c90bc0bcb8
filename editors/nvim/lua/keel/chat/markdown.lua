-- Highlights Markdown. Tree-sitter parses only the short blocks that are in view, never the whole
-- buffer. The cost therefore does not grow with the session, and an unclosed fence ends with its
-- item.
local rows = require('keel.chat.rows')

local M = {}

--- A paragraph, a code block, or part of a long one.
---@class keel.MarkdownBlock
---@field source string
---@field spans? table<integer, keel.Span[]> The highlights by 0-based line, once parsed.

local MAX_BLOCK_LINES = 80
local MAX_BLOCK_BYTES = 20000
--- The captures to skip. Code blocks get a background instead, and nothing is spell-checked.
local IGNORED_CAPTURES = { spell = true, nospell = true, ['markup.raw.block'] = true }

---@param source string
---@return table<integer, keel.Span[]>
local function parse(source)
  local lines, spans = vim.split(source, '\n'), {}
  local parser = vim.treesitter.get_string_parser(source, 'markdown')
  parser:parse(true)
  parser:for_each_tree(function(tree, subtree)
    local query = vim.treesitter.query.get(subtree:lang(), 'highlights')
    if not query then
      return
    end
    local may_conceal = subtree:lang() == 'markdown_inline' and subtree:parent() == parser
    for id, node in query:iter_captures(tree:root(), source) do
      local name = query.captures[id]
      local is_ignored = IGNORED_CAPTURES[name] or vim.startswith(name, '_')
      local is_shown = name ~= 'conceal' and not is_ignored
      if is_shown or name == 'conceal' and may_conceal then
        local group = is_shown and ('@%s.%s'):format(name, subtree:lang()) or nil
        local first, from, last, to = node:range()
        for line = first, math.min(last, #lines - 1) do
          spans[line] = spans[line] or {}
          table.insert(spans[line], {
            from = line == first and from or 0,
            to = line == last and to or #lines[line + 1],
            group = group,
          })
        end
      end
    end
  end)
  return spans
end

---@param line string
---@param fence string The line that opened the code block.
---@return boolean
local function closes_fence(line, fence)
  local marker = line:match('^%s*(```+)%s*$') or line:match('^%s*(~~~+)%s*$')
  return marker ~= nil and vim.startswith(marker, fence:match('^[`~]+'))
end

---@param text string
---@param previous_rows? keel.Row[] The last rendering, whose blocks need not be parsed again.
---@return keel.Row[]
function M.rows(text, previous_rows)
  local parsed_blocks, result, pending = {}, {}, {}
  for _, row in ipairs(previous_rows or {}) do
    if row.block then
      parsed_blocks[row.block.source] = row.block
    end
  end
  ---@type string?
  local fence

  local function end_block()
    local lines = { fence }
    for _, row in ipairs(pending) do
      row.offset = #lines
      table.insert(lines, row.text)
    end
    local source = table.concat(lines, '\n') .. '\n'
    if #source <= MAX_BLOCK_BYTES then
      rows.set_fields(pending, { block = parsed_blocks[source] or { source = source } })
    end
    pending = {}
  end

  for _, line in ipairs(rows.split((text:gsub('^[\r\n]+', '')))) do
    local opener = not fence and (line:match('^%s*(```+[^`]*)$') or line:match('^%s*(~~~+.*)$'))
    if opener or fence and closes_fence(line, fence) then
      end_block()
      fence = opener or nil
      table.insert(result, rows.set_fields(rows.plain(line, 'KeelMuted'), { shaded = true })[1])
    else
      local follows_blank = #pending > 0 and pending[#pending].text == '' and line:match('^%S')
      if #pending == MAX_BLOCK_LINES or follows_blank and not fence then
        end_block()
      end
      local spans = fence and fence:match('^[`~]+%s*diff') and rows.diff_spans(line) or nil
      table.insert(pending, { text = line, shaded = fence ~= nil, spans = spans })
      table.insert(result, pending[#pending])
    end
  end
  end_block()
  return result
end

---@param row keel.Row
---@return keel.Span[]
function M.spans(row)
  local block = row.block
  if not block then
    return {}
  end
  block.spans = block.spans or parse(block.source)
  return block.spans[row.offset] or {}
end

return M

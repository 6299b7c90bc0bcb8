-- Wrappers around `vim.ui`, so that the user's own picker and input plugins are used.
local M = {}

--- Calls `on_text` with `text`, or prompts for it if it is blank. A blank answer does nothing.
---@param text string
---@param options { prompt: string, default?: string }
---@param on_text fun(input: string)
function M.text_or_input(text, options, on_text)
  if text:match('%S') then
    return on_text(vim.trim(text))
  end
  vim.ui.input(options, function(input)
    if input and input:match('%S') then
      on_text(vim.trim(input))
    end
  end)
end

--- Shows a picker. Each label is flattened to one line.
---@generic T
---@param prompt string
---@param items T[]
---@param label fun(item: T): string
---@param on_choice fun(item: T)
function M.select(prompt, items, label, on_choice)
  vim.ui.select(items, {
    prompt = prompt:gsub('%c+', ' '),
    kind = 'keel',
    format_item = function(item)
      return (label(item):gsub('%s*%c[%c%s]*', ' '))
    end,
  }, function(item)
    if item then
      on_choice(item)
    end
  end)
end

---@param prompt string
---@param entries [string, fun()][] Pairs of a label and its callback.
function M.menu(prompt, entries)
  M.select(prompt, entries, function(entry)
    return entry[1]
  end, function(entry)
    entry[2]()
  end)
end

return M

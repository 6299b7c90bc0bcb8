-- Asking the user through `vim.ui`, so that their own picker and input are used.
local M = {}

--- Asks only if the command line gave no words. Nothing happens on a blank answer.
---@param given string
---@param options { prompt: string, default?: string }
---@param on_words fun(words: string)
function M.words(given, options, on_words)
  if given:match('%S') then
    return on_words(vim.trim(given))
  end
  vim.ui.input(options, function(words)
    if words and words:match('%S') then
      on_words(vim.trim(words))
    end
  end)
end

--- Each item is shown on one line, whatever its label holds.
---@generic T
---@param prompt string
---@param items T[]
---@param label fun(item: T): string
---@param on_choice fun(item: T)
function M.choice(prompt, items, label, on_choice)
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
---@param entries [string, fun()][] Labels, each with what it does.
function M.menu(prompt, entries)
  M.choice(prompt, entries, function(entry)
    return entry[1]
  end, function(entry)
    entry[2]()
  end)
end

return M

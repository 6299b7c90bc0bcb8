-- The chat's highlight groups. Each links to a standard one, so any colour scheme fits.
local M = {}

local LINKS = {
  KeelPrompt = 'Title',
  KeelPromptBar = 'Function',
  KeelHeading = 'Title',
  KeelMuted = 'Comment',
  KeelKey = 'Special',
  KeelTool = 'Function',
  KeelMark = 'DiagnosticHint',
  KeelPlace = 'Underlined',
  KeelCode = 'CursorLine',
  KeelPlus = 'Added',
  KeelMinus = 'Removed',
  KeelDone = 'DiagnosticOk',
  KeelWorking = 'DiagnosticInfo',
  KeelWarning = 'DiagnosticWarn',
  KeelFailure = 'DiagnosticError',
  KeelQuestion = 'DiagnosticWarn',
}

function M.define()
  for group, link in pairs(LINKS) do
    vim.api.nvim_set_hl(0, group, { link = link, default = true })
  end
end

return M

if vim.g.loaded_keel then
  return
end
vim.g.loaded_keel = true

if vim.fn.has('nvim-0.11') == 0 then
  vim.notify('Keel needs Neovim 0.11 or later.', vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command('Keel', function(command)
  require('keel.command').run(command)
end, {
  nargs = '*',
  range = true,
  desc = 'Talk to the Keel coding agent',
  complete = function(lead, line, column)
    return require('keel.command').complete(lead, line:sub(1, column))
  end,
})

--- Maps `<Plug>(keel-keep-all)` to `:Keel keep all`, and so on. The plugin maps no real keys.
---@param modes string[]
---@param subcommands string[]
local function plug(modes, subcommands)
  for _, subcommand in ipairs(subcommands) do
    local name = ('<Plug>(keel-%s)'):format((subcommand:gsub(' ', '-')))
    for _, mode in ipairs(modes) do
      -- In Visual mode, `:` supplies the range.
      local keys = (mode == 'x' and ':Keel %s<CR>' or '<Cmd>Keel %s<CR>'):format(subcommand)
      vim.keymap.set(mode, name, keys, { silent = true, desc = 'Keel: ' .. subcommand })
    end
  end
end

plug({ 'n', 'x' }, { 'prompt', 'attach', 'edit', 'refine', 'fix', 'explain', 'document', 'test' })
plug({ 'n' }, { 'chat', 'cancel', 'retry', 'new', 'resume', 'sessions' })
plug({ 'n' }, { 'model', 'effort', 'agent', 'jobs' })
plug({ 'n' }, { 'next', 'previous', 'review', 'diff', 'undo', 'redo', 'rewind', 'context' })
plug({ 'n' }, { 'keep', 'keep file', 'keep all', 'revert', 'revert file', 'revert all' })

-- Default links survive a change of colour scheme.
vim.api.nvim_set_hl(0, 'KeelAdded', { link = 'DiffAdd', default = true })
vim.api.nvim_set_hl(0, 'KeelRemoved', { link = 'DiffDelete', default = true })
vim.api.nvim_set_hl(0, 'KeelWorking', { link = 'DiagnosticInfo', default = true })

local group = vim.api.nvim_create_augroup('keel', {})

-- BufWritePost covers an unnamed buffer, which becomes a file when it is first written.
vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufWritePost', 'BufFilePost' }, {
  group = group,
  callback = function(event)
    if require('keel.server').is_file(event.buf) then
      require('keel.edits').remember_disk_hash(event.buf)
    end
    require('keel.server').attach(event.buf)
  end,
})

vim.api.nvim_create_autocmd('BufWritePre', {
  group = group,
  callback = function(event)
    require('keel.writes').before_write(event.buf, event.match)
  end,
})

vim.api.nvim_create_autocmd({ 'BufWritePost', 'FileWritePost', 'FileAppendPost' }, {
  group = group,
  callback = function(event)
    require('keel.writes').after_write(event.buf, event.match, event.event == 'BufWritePost')
  end,
})

-- To the server, a renamed buffer is a different document.
vim.api.nvim_create_autocmd('BufFilePre', {
  group = group,
  callback = function(event)
    require('keel.writes').on_renamed(event.buf)
    for _, client in ipairs(vim.lsp.get_clients({ name = 'keel', bufnr = event.buf })) do
      vim.lsp.buf_detach_client(event.buf, client.id)
    end
  end,
})

vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI' }, {
  group = group,
  callback = function(event)
    require('keel.hunks').on_text_changed(event.buf)
  end,
})

vim.api.nvim_create_autocmd('DiagnosticChanged', {
  group = group,
  callback = function(event)
    require('keel.code_intelligence').on_diagnostics_changed(event.buf)
  end,
})

vim.api.nvim_create_autocmd('BufReadCmd', {
  group = group,
  pattern = 'keel://*',
  callback = function(event)
    require('keel.documents').read(event.buf)
  end,
})

if vim.g.loaded_keel then
  return
end
vim.g.loaded_keel = true

if vim.fn.has('nvim-0.11') == 0 then
  vim.notify('Keel needs Neovim 0.11 or later.', vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command('Keel', function(call)
  require('keel.command').run(call)
end, {
  nargs = '*',
  range = true,
  desc = 'Talk to the Keel coding agent',
  complete = function(lead, line)
    return require('keel.command').complete(lead, line)
  end,
})

local group = vim.api.nvim_create_augroup('keel', {})

-- A buffer without a name becomes a file when it is first written.
vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufWritePost', 'BufFilePost' }, {
  group = group,
  callback = function(event)
    if require('keel.server').is_file(event.buf) then
      require('keel.edits').note_disk(event.buf)
    end
    require('keel.server').attach(event.buf)
  end,
})

-- A renamed buffer is another document to the server.
vim.api.nvim_create_autocmd('BufFilePre', {
  group = group,
  callback = function(event)
    for _, client in ipairs(vim.lsp.get_clients({ name = 'keel', bufnr = event.buf })) do
      vim.lsp.buf_detach_client(event.buf, client.id)
    end
  end,
})

vim.api.nvim_create_autocmd('BufReadCmd', {
  group = group,
  pattern = 'keel://*',
  callback = function(event)
    require('keel.pages').read(event.buf)
  end,
})

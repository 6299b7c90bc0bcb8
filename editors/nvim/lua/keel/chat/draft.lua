-- The unsent prompt of each folder, in a file that only the user can read.
local M = {}

local PRIVATE_FOLDER, PRIVATE_FILE = '0700', tonumber('600', 8)

--- The file for the current folder's draft.
---@return string
function M.path()
  local state = vim.fn.stdpath('state') --[[@as string]]
  return vim.fs.joinpath(state, 'keel', 'drafts', vim.fn.sha256(vim.fn.getcwd(-1, -1)))
end

---@param path string
---@return string[]
function M.read(path)
  return vim.uv.fs_stat(path) and vim.iter(io.lines(path)):totable() or {}
end

---@param path string
---@param text string
function M.write(path, text)
  if text == '' then
    os.remove(path)
    return
  end
  local is_kept, cause = pcall(function()
    vim.fn.mkdir(vim.fs.dirname(path), 'p', PRIVATE_FOLDER)
    local file = assert(vim.uv.fs_open(path, 'w', PRIVATE_FILE))
    local written, failure = vim.uv.fs_write(file, text .. '\n')
    vim.uv.fs_close(file)
    assert(written, failure)
  end)
  if not is_kept then
    vim.notify_once(('Keel cannot keep your draft: %s'):format(cause), vim.log.levels.WARN)
  end
end

return M

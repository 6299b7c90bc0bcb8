-- The workspace folders. Keel may edit files in them without approval, so opening a file never adds
-- one. They are the folder where Neovim started and those where the user has since prompted Keel.
local M = {}

---@type string[]
local folders = {}

--- Returns the folder's git root, or else the folder, but never the home folder or one above it.
---@param folder string
---@return string?
local function project_of(folder)
  return vim.iter({ vim.fs.root(folder, '.git') or folder, folder }):find(function(candidate)
    return vim.fs.relpath(candidate, vim.fs.normalize('~')) == nil
  end)
end

---@return string?
function M.cwd_project()
  return project_of(vim.fs.normalize(vim.fn.getcwd()))
end

---@param path string
---@return lsp.WorkspaceFolder
local function as_workspace_folder(path)
  return { uri = vim.uri_from_fname(path), name = path }
end

---@param path string
---@return boolean
local function is_in_workspace(path)
  return vim.iter(folders):any(function(folder)
    return vim.fs.relpath(folder, path) ~= nil
  end)
end

--- Returns the workspace folders, which begin with the project of the working directory.
---@return lsp.WorkspaceFolder[]?
function M.folders()
  if #folders == 0 then
    folders = { M.cwd_project() }
  end
  return #folders > 0 and vim.tbl_map(as_workspace_folder, folders) or nil
end

--- Adds a file's project to the workspace, or the working directory's project if `uri` is nil.
---@param client vim.lsp.Client
---@param uri? string
function M.add_project(client, uri)
  local folder = M.cwd_project()
  if uri then
    local file = vim.uri_to_fname(uri)
    local is_in_cwd_project = folder and vim.fs.relpath(folder, file)
    folder = is_in_cwd_project and folder or project_of(vim.fs.dirname(file))
  end
  if folder and not is_in_workspace(folder) then
    table.insert(folders, folder)
    client.workspace_folders = M.folders()
    local event = { added = { as_workspace_folder(folder) }, removed = {} }
    client:notify('workspace/didChangeWorkspaceFolders', { event = event })
  end
end

return M

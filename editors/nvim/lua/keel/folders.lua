-- The workspace folders. Keel works in them unasked, so opening a file never adds one:
-- they are where Neovim was started, and where the user has since given Keel a command.
local M = {}

---@type string[]
local folders = {}

--- The folder's repository, or else the folder. One that holds the home folder is no project.
---@param folder string
---@return string?
local function project_of(folder)
  return vim.iter({ vim.fs.root(folder, '.git') or folder, folder }):find(function(candidate)
    return vim.fs.relpath(candidate, vim.fs.normalize('~')) == nil
  end)
end

---@return string?
function M.working_folder()
  return project_of(vim.fs.normalize(vim.fn.getcwd()))
end

---@param path string
---@return lsp.WorkspaceFolder
local function as_workspace_folder(path)
  return { uri = vim.uri_from_fname(path), name = path }
end

---@param path string
---@return boolean
local function is_covered(path)
  return vim.iter(folders):any(function(folder)
    return vim.fs.relpath(folder, path) ~= nil
  end)
end

--- Those with which a server starts.
---@return lsp.WorkspaceFolder[]?
function M.all()
  if #folders == 0 then
    folders = { M.working_folder() }
  end
  return #folders > 0 and vim.tbl_map(as_workspace_folder, folders) or nil
end

--- Makes the project of a file part of the workspace; with no file, the working folder.
---@param client vim.lsp.Client
---@param uri? string
function M.include(client, uri)
  local folder = M.working_folder()
  if uri then
    local file = vim.uri_to_fname(uri)
    local in_working_folder = folder and vim.fs.relpath(folder, file)
    folder = in_working_folder and folder or project_of(vim.fs.dirname(file))
  end
  if folder and not is_covered(folder) then
    table.insert(folders, folder)
    client.workspace_folders = M.all()
    local event = { added = { as_workspace_folder(folder) }, removed = {} }
    client:notify('workspace/didChangeWorkspaceFolders', { event = event })
  end
end

return M

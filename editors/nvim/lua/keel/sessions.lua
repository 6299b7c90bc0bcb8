-- Subcommands that create, search, resume, rename, fork and delete sessions.
local server = require('keel.server')
local ui = require('keel.ui')

local M = {}

--- Returns the file that records this folder's last session. The newest session in the store is no
--- substitute, because it is often an inline edit's.
---@return string
local function last_session_file()
  local folder = require('keel.workspace').cwd_project() or vim.fn.getcwd()
  return vim.fs.joinpath(vim.fn.stdpath('state'), 'keel', vim.fn.sha256(folder))
end

---@param session string
function M.remember(session)
  vim.fn.mkdir(vim.fs.dirname(last_session_file()), 'p')
  vim.fn.writefile({ session }, last_session_file())
end

---@param session string
---@param on_failed? fun()
local function open(session, on_failed)
  server.execute('keel.openSession', { session = session }, require('keel.chat').show, on_failed)
end

---@param session? string
---@param text string
---@param old_title? string
local function rename(session, text, old_title)
  ui.text_or_input(text, { prompt = 'Title: ', default = old_title }, function(title)
    server.execute('keel.renameSession', { session = session, title = title }, function()
      vim.notify('Keel has renamed the session.')
    end)
  end)
end

---@param session? string
local function fork(session)
  server.execute('keel.forkSession', { session = session }, function()
    vim.notify('Keel has forked the session and switched to the fork.')
    require('keel.chat').show()
  end)
end

---@param info keel.SessionSummary
local function delete(info)
  local question = ('Delete "%s" permanently?'):format(info.title)
  ui.select(question, { 'No', 'Yes' }, tostring, function(choice)
    if choice == 'Yes' then
      server.execute('keel.deleteSession', { session = info.session }, function()
        vim.notify('Keel has deleted the session.')
      end)
    end
  end)
end

---@param info keel.SessionSummary
local function show_menu(info)
  ui.select(info.title, { 'Open', 'Rename', 'Fork', 'Delete' }, tostring, function(choice)
    if choice == 'Open' then
      open(info.session)
    elseif choice == 'Rename' then
      rename(info.session, '', info.title)
    elseif choice == 'Fork' then
      fork(info.session)
    else
      delete(info)
    end
  end)
end

---@param info keel.SessionSummary
---@return string
local function label(info)
  local when = os.date('%b %d %H:%M', math.floor(info.updated))
  local excerpt = info.excerpt and info.excerpt ~= info.title and ' · ' .. info.excerpt or ''
  return ('%s  %s%s%s'):format(when, info.title, info.current and ' (current)' or '', excerpt)
end

--- Lists the sessions, or only those that match the text.
---@param args keel.CommandArgs
function M.pick(args)
  local text = args.text:match('%S.*')
  local command = text and 'keel.searchSessions' or 'keel.sessions'
  server.execute(command, { uri = args.uri, text = text }, function(sessions)
    if #sessions == 0 then
      return vim.notify(text and 'No session matches.' or 'This folder has no session yet.')
    end
    ui.select('Sessions:', sessions, label, show_menu)
  end)
end

---@param args keel.CommandArgs
function M.new(args)
  server.execute('keel.newSession', { uri = args.uri }, function()
    vim.notify('Keel has started a new session.')
  end)
end

--- Resumes this folder's last session. If there is none, or it was deleted, it shows the picker.
---@param args keel.CommandArgs
function M.resume(args)
  local file = last_session_file()
  local last = vim.fn.filereadable(file) == 1 and vim.fn.readfile(file)[1]
  if not last then
    return M.pick(args)
  end
  open(last, function()
    if server.ready_client() then
      M.pick(args)
    end
  end)
end

---@param args keel.CommandArgs
function M.rename(args)
  local status = not args.session and require('keel.status').current()
  rename(args.session, args.text, status and status.title or nil)
end

---@param args keel.CommandArgs
function M.fork(args)
  fork(args.session)
end

return M

-- Beginning, finding, resuming, renaming, forking and deleting sessions.
local ask = require('keel.ask')
local server = require('keel.server')

local M = {}

---@class keel.Session
---@field session string
---@field title string
---@field updated number Seconds since 1970.
---@field current boolean
---@field excerpt? string What a search found.

--- Holds the last current session of the working folder. The newest in the store will not do,
--- since that is often an inline edit's.
---@return string
local function record()
  local folder = require('keel.folders').working_folder() or vim.fn.getcwd()
  return vim.fs.joinpath(vim.fn.stdpath('state'), 'keel', vim.fn.sha256(folder))
end

---@param session string
function M.remember(session)
  vim.fn.mkdir(vim.fs.dirname(record()), 'p')
  vim.fn.writefile({ session }, record())
end

---@param session string
---@param on_failed? fun()
local function open(session, on_failed)
  server.execute('keel.openSession', { session = session }, require('keel.chat').show, on_failed)
end

---@param session? string
---@param given string
---@param old? string
local function rename(session, given, old)
  ask.words(given, { prompt = 'Title: ', default = old }, function(title)
    server.execute('keel.renameSession', { session = session, title = title }, function()
      vim.notify('Keel has renamed the session.')
    end)
  end)
end

---@param session? string
local function fork(session)
  server.execute('keel.forkSession', { session = session }, function()
    vim.notify('Keel has forked the session, and goes on in the fork.')
    require('keel.chat').show()
  end)
end

---@param found keel.Session
local function delete(found)
  local question = ('Delete "%s" for good?'):format(found.title)
  ask.choice(question, { 'No', 'Yes' }, tostring, function(word)
    if word == 'Yes' then
      server.execute('keel.deleteSession', { session = found.session }, function()
        vim.notify('Keel has deleted the session.')
      end)
    end
  end)
end

---@param found keel.Session
local function manage(found)
  ask.choice(found.title, { 'Open', 'Rename', 'Fork', 'Delete' }, tostring, function(word)
    if word == 'Open' then
      open(found.session)
    elseif word == 'Rename' then
      rename(found.session, '', found.title)
    elseif word == 'Fork' then
      fork(found.session)
    else
      delete(found)
    end
  end)
end

---@param found keel.Session
---@return string
local function label(found)
  local when = os.date('%b %d %H:%M', math.floor(found.updated))
  local excerpt = found.excerpt and found.excerpt ~= found.title and ' · ' .. found.excerpt or ''
  return ('%s  %s%s%s'):format(when, found.title, found.current and ' (current)' or '', excerpt)
end

--- With text, only those that hold its words.
---@param call keel.Call
function M.choose(call)
  local text = call.text:match('%S.*')
  local command = text and 'keel.searchSessions' or 'keel.sessions'
  server.execute(command, { uri = call.uri, text = text }, function(found)
    if #found == 0 then
      return vim.notify(text and 'No session has those words.' or 'This folder has no session yet.')
    end
    ask.choice('Sessions:', found, label, manage)
  end)
end

---@param call keel.Call
function M.new(call)
  server.execute('keel.newSession', { uri = call.uri }, function()
    vim.notify('Keel has begun a new session.')
  end)
end

--- Where there was none, or it has been deleted, it offers the others.
---@param call keel.Call
function M.resume(call)
  local last = vim.fn.filereadable(record()) == 1 and vim.fn.readfile(record())[1]
  if not last then
    return M.choose(call)
  end
  open(last, function()
    if server.ready() then
      M.choose(call)
    end
  end)
end

---@param call keel.Call
function M.rename(call)
  local status = not call.session and require('keel.status').current()
  rename(call.session, call.text, status and status.title or nil)
end

---@param call keel.Call
function M.fork(call)
  fork(call.session)
end

return M

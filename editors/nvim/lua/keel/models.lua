-- Choosing the model, its effort and the agent, and connecting a provider.
local ask = require('keel.ask')
local server = require('keel.server')

local M = {}

---@alias keel.Setting 'model'|'effort'|'agent'

---@class keel.Choice
---@field value string
---@field detail? string
---@field current? boolean

---@class keel.Provider
---@field name string
---@field connected? boolean
---@field local? boolean

local SETTINGS = { model = 'Model:', effort = 'Reasoning effort:', agent = 'Agent:' }
local COMPLETION_MILLISECONDS = 1000
---@type keel.Choice
local ANOTHER = { value = 'Another…' }

---@param setting keel.Setting
---@param value string
local function choose(setting, value)
  server.execute('keel.choose', { [setting] = value }, function()
    vim.notify(("Keel's %s is now %s."):format(setting, value))
  end)
end

---@param choice keel.Choice
---@return string
local function label(choice)
  local detail = (choice.detail or '') ~= '' and '  ' .. choice.detail or ''
  return choice.value .. (choice.current and ' (current)' or '') .. detail
end

---@param setting keel.Setting
---@return fun(call: keel.Call)
function M.choosing(setting)
  return function(call)
    if call.text:match('%S') then
      return choose(setting, vim.trim(call.text))
    end
    server.execute('keel.choices', { of = setting }, function(choices)
      choices[#choices + 1] = setting == 'model' and ANOTHER or nil
      ask.choice(SETTINGS[setting], choices, label, function(choice)
        local given = choice.value == ANOTHER.value and '' or choice.value
        ask.words(given, { prompt = 'Model, as provider/id: ' }, function(value)
          choose(setting, value)
        end)
      end)
    end)
  end
end

--- For completion, which cannot wait for a server to start.
---@param subcommand string
---@return string[]
function M.values(subcommand)
  local client = SETTINGS[subcommand] and server.ready()
  local params = { command = 'keel.choices', arguments = { { of = subcommand } } }
  local reply = client
    and client:request_sync('workspace/executeCommand', params, COMPLETION_MILLISECONDS)
  return vim.tbl_map(function(choice)
    return choice.value
  end, reply and reply.result or {})
end

---@param provider keel.Provider
local function connect(provider)
  if provider['local'] then
    return ask.words('', { prompt = ('Model in %s: '):format(provider.name) }, function(id)
      choose('model', provider.name .. '/' .. id)
    end)
  end
  -- Unlike `vim.ui.input`, this neither shows the key nor keeps it in a history.
  local is_typed, key = pcall(vim.fn.inputsecret, ('API key for %s: '):format(provider.name))
  vim.cmd.redraw()
  if is_typed and key:match('%S') then
    local argument = { provider = provider.name, key = vim.trim(key) }
    server.execute('keel.setKey', argument, function(result)
      if result.stored then -- Otherwise the server says how long it holds.
        vim.notify("Keel has stored the key in the system's keyring.")
      end
    end)
  end
end

function M.connect()
  server.execute('keel.providers', {}, function(providers)
    ask.choice('Connect to:', providers, function(provider)
      local note = provider['local'] and 'local, needs no key' or provider.connected and 'connected'
      return provider.name .. (note and ('  (%s)'):format(note) or '')
    end, connect)
  end)
end

return M

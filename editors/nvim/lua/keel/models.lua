-- Subcommands that choose the model, the reasoning effort and the agent, and connect a provider.
local server = require('keel.server')
local ui = require('keel.ui')

local M = {}

---@alias keel.Setting 'model'|'effort'|'agent'

local PICKER_TITLES = { model = 'Model:', effort = 'Reasoning effort:', agent = 'Agent:' }
local COMPLETION_TIMEOUT_MS = 1000
---@type keel.ChoiceInfo
local OTHER_MODEL = { value = 'Another…', detail = '', current = false }

---@param setting keel.Setting
---@param value string
local function choose(setting, value)
  server.execute('keel.choose', { [setting] = value }, function()
    vim.notify(("Keel's %s is now %s."):format(setting, value))
  end)
end

---@param choice keel.ChoiceInfo
---@return string
local function label(choice)
  local detail = choice.detail ~= '' and '  ' .. choice.detail or ''
  return choice.value .. (choice.current and ' (current)' or '') .. detail
end

---@param setting keel.Setting
---@return fun(args: keel.CommandArgs)
function M.subcommand(setting)
  return function(args)
    if args.text:match('%S') then
      return choose(setting, vim.trim(args.text))
    end
    server.execute('keel.choices', { of = setting }, function(choices)
      if setting == 'model' then
        table.insert(choices, OTHER_MODEL)
      end
      ui.select(PICKER_TITLES[setting], choices, label, function(choice)
        local picked = choice.value == OTHER_MODEL.value and '' or choice.value
        ui.text_or_input(picked, { prompt = 'Model, as provider/id: ' }, function(value)
          choose(setting, value)
        end)
      end)
    end)
  end
end

--- Returns a setting's values for command-line completion. It does not start the server.
---@param subcommand string
---@return string[]
function M.completions(subcommand)
  local client = PICKER_TITLES[subcommand] and server.ready_client()
  local params = { command = 'keel.choices', arguments = { { of = subcommand } } }
  local reply = client
    and client:request_sync('workspace/executeCommand', params, COMPLETION_TIMEOUT_MS)
  return vim.tbl_map(function(choice)
    return choice.value
  end, reply and reply.result or {})
end

---@param provider keel.ProviderSummary
local function connect(provider)
  if provider['local'] then
    return ui.text_or_input('', { prompt = ('Model in %s: '):format(provider.name) }, function(id)
      choose('model', provider.name .. '/' .. id)
    end)
  end
  -- Unlike `vim.ui.input`, `inputsecret` neither shows the key nor adds it to the history.
  local ok, key = pcall(vim.fn.inputsecret, ('API key for %s: '):format(provider.name))
  vim.cmd.redraw()
  if ok and key:match('%S') then
    local argument = { provider = provider.name, key = vim.trim(key) }
    server.execute('keel.setKey', argument, function(result)
      if result.stored then -- Otherwise the server explains that the key is temporary.
        vim.notify("Keel has stored the key in the system's keyring.")
      end
    end)
  end
end

function M.connect()
  server.execute('keel.providers', {}, function(providers)
    ui.select('Connect to:', providers, function(provider)
      local note = provider['local'] and 'local, needs no key' or provider.connected and 'connected'
      return provider.name .. (note and ('  (%s)'):format(note) or '')
    end, connect)
  end)
end

return M

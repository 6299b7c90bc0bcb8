-- The chat: the conversation in a side window, with an input under it.
local M = {}

function M.on_chat(_) end

function M.on_status(_) end

function M.open() end

function M.toggle() end

function M.set_draft(_) end

function M.attach(_, _) end

return M

---@meta
-- The types of docs/protocol.md. The server omits fields that are empty, zero or false.

--- The `keel/status` notification.
---@class keel.Status
---@field state 'idle'|'working'|'waiting'
---@field session? string
---@field title? string
---@field activity? string
---@field outcome? 'done'|'cancelled'|'failed'
---@field others? string[] The ids of other running sessions, such as inline edits.
---@field agent? string
---@field model? string
---@field effort? string
---@field usage? string
---@field todos? { content: string, status: string }[]
---@field canRetry? boolean Whether `keel.retry` can run the failed turn again.
---@field queued? string[]
---@field queuedIds? integer[] The ids that `keel.withdraw` takes, parallel to `queued`.
---@field steering? integer[] The 0-based indexes in `queued` of prompts that join the running turn.
---@field jobs? integer
---@field unasked? boolean Whether commands are auto-approved.
---@field problem? { kind: 'key'|'settings', message: string }

--- One entry of the conversation.
---@class keel.ChatItem
---@field kind string
---@field text? string
---@field labels? string[]
---@field status? string
---@field exitCode? integer The exit code of a command, if it is not 0.
---@field position? integer
---@field pinned? boolean
---@field detail? boolean
---@field link? string
---@field cut? boolean Whether the output was truncated.
---@field added? integer
---@field removed? integer

--- The `keel/chat` notification. The client holds the items from `first` up to `length`.
---@class keel.ChatUpdate
---@field session? string
---@field reset? boolean
---@field first integer
---@field length integer
---@field changes? { index: integer, item?: keel.ChatItem, append?: string }[]

--- The result of `keel.detail`.
---@class keel.ItemDetail
---@field text string
---@field language 'diff'|'text'|'markdown'

--- The `keel` field of `window/showMessageRequest`.
---@class keel.QuestionInfo
---@field id string
---@field kind string
---@field title string
---@field detail string
---@field options keel.QuestionOption[] Parallel to the request's actions.
---@field session? string
---@field sessionTitle? string Set only if another session was current when it was asked.
---@field callId? string
---@field uri? string

---@class keel.QuestionOption
---@field id string
---@field label string
---@field kind 'allow_once'|'allow_session'|'allow_project'|'reject'|'answer'

---@class keel.Image
---@field name string
---@field data string Base64-encoded.

--- A prompt that the server hands back to the user. It is the result of `keel.withdraw`.
---@class keel.Draft
---@field text string
---@field images? keel.Image[]

--- The result of `keel.cancel`, and the `keel/drafts` notification.
---@class keel.Drafts
---@field drafts? keel.Draft[]

--- The result of `keel.revert`, `keel.undo` and `keel.redo`.
---@class keel.UndoResult
---@field files string[]
---@field prompt? string|vim.NIL
---@field images? keel.Image[]

--- A pending change in a file.
---@class keel.Hunk
---@field line integer 0-based.
---@field count integer
---@field old string[]
---@field edited? boolean

--- An element of the result of `keel.changes`.
---@class keel.ChangedFile
---@field uri string
---@field kind 'changed'|'created'|'deleted'
---@field hunks keel.Hunk[]

--- The argument of `keel.action`.
---@class keel.ActionParams
---@field action string
---@field uri string
---@field range? lsp.Range
---@field diagnostics? lsp.Diagnostic[]
---@field text? string
---@field session? string The session to refine.

--- A background job in the result of `keel.jobs`.
---@class keel.Job
---@field id string
---@field session string
---@field command string
---@field running boolean
---@field state string
---@field log string

--- An element of the result of `keel.choices`.
---@class keel.Choice
---@field value string
---@field detail? string
---@field current? boolean

--- An element of the result of `keel.providers`.
---@class keel.Provider
---@field name string
---@field connected? boolean
---@field local? boolean

--- An element of the result of `keel.sessions` or `keel.searchSessions`.
---@class keel.SessionInfo
---@field session string
---@field title string
---@field updated number Unix time in seconds.
---@field current boolean
---@field excerpt? string The text that matched a search.

--- An element of the reply to `keel/errors` or `keel/lookup`.
---@class keel.CodeLocation
---@field uri string
---@field line integer 0-based.
---@field text? string

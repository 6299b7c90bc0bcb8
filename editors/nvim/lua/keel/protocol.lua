---@meta
-- The types of docs/protocol.md. scripts/generate.py writes this file; do not edit it.
-- luacheck: no max line length

---@class keel.ActionParams
--- The file that the user is in, which tells which project is meant.
---@field uri? string
---@field range? lsp.Range
---@field diagnostics? keel.PromptDiagnostic[]
---@field action 'ask'|'document'|'edit'|'explain'|'fix'|'test'|'comment'
--- The instruction or question that the user typed.
---@field text? string
--- The session of an earlier action, which this one refines.
---@field session? string

---@class keel.AnswerParams
--- This is never implied, since the question that the user saw may have been replaced.
---@field question integer
--- Choices are counted from 1.
---@field choice integer
---@field note? string

---@class keel.ApprovalsResult
---@field session string|vim.NIL
---@field approvals keel.ListedApproval[]

---@class keel.AutoApproveParams
---@field session? string
---@field uri? string
---@field on boolean

--- The result of `keel.cancel`, and the `keel/drafts` notification.
---@class keel.CancelResult
---@field drafts keel.Draft[]

--- These types are also the `keel/chat` notification, so their field names are public.
---@class keel.ChatItem
---@field kind 'call'|'failure'|'mark'|'prompt'|'reasoning'|'summary'|'task'|'text'|'todo'|'warning'
---@field text string
---@field labels? string[]
---@field status? string
---@field position? integer
---@field pinned? boolean
--- `Chat.detail` has more to show.
---@field detail? boolean
---@field link? string
--- The link leads to the whole of an output that was cut short.
---@field cut? boolean
---@field added? integer
---@field removed? integer
---@field exitCode? integer
--- The names of the files that a command changed. A long list ends with a count.
---@field changed? string[]
--- The command had full access, although there is a sandbox.
---@field outsideSandbox? boolean

---@class keel.ChatParams
---@field earlier? boolean

---@class keel.ChatUpdate
--- The index of the first item that was sent.
---@field first integer
---@field length integer
---@field changes keel.ItemChange[]
---@field session? string
---@field reset? boolean

---@class keel.ChoiceInfo
---@field value string
---@field detail string
---@field current boolean

---@class keel.ChoicesParams
---@field of 'agent'|'effort'|'model'

---@class keel.ChooseParams
---@field agent? string
---@field model? string
---@field effort? 'high'|'low'|'max'|'medium'|'none'|'xhigh'

--- An element of the reply to `keel/errors` or `keel/lookup`.
---@class keel.CodeLocation
---@field uri string
--- Lines are counted from 0.
---@field line integer
---@field text? string

---@class keel.CompactParams
---@field session? string
---@field wait? boolean
---@field focus? string

---@class keel.CompleteParams
---@field text string

---@class keel.Completion
---@field replaces string
---@field items keel.CompletionCandidate[]

---@class keel.CompletionCandidate
---@field label string
---@field insert string
---@field kind 'command'|'file'|'folder'|'reference'|'skill'
---@field detail string

---@class keel.DetailParams
---@field index integer

--- A prompt that is handed back to the user, as they typed it.
---@class keel.Draft
---@field text string
---@field images keel.PastedImage[]

--- The `keel` member of `workspace/applyEdit`.
---@class keel.EditGuard
---@field after string
---@field save boolean
--- The digest of the text that the edits apply to. It is absent if they create the file.
---@field before? string

---@class keel.ErrorsParams
---@field uri string
--- How long to wait for diagnostics, in milliseconds.
---@field wait integer

---@class keel.ExportParams
---@field session? string
---@field format? 'json'|'markdown'

---@class keel.ExportResult
---@field text string

---@class keel.FileChanges
---@field uri string
---@field name string
---@field kind 'changed'|'created'|'deleted'
---@field added integer
---@field removed integer
---@field before string
---@field hunks keel.HunkInfo[]
---@field movedFrom? string
--- True if it is or was a binary file, a link or a folder, and so has no text to compare.
---@field opaque? boolean

---@class keel.FileOutcome
---@field uri string
---@field outcome 'conflict'|'deleted'|'moved'|'recreated'|'restored'
---@field movedFrom? string

---@class keel.FileParams
--- The file that the user is in, which tells which project is meant.
---@field uri? string

---@class keel.ForkParams
---@field session? string
---@field before? integer

---@class keel.HunkInfo
---@field session string
---@field id integer
--- `count` lines from this one, counted from 0, have replaced the lines `old`.
---@field line integer
---@field count integer
---@field edited boolean
---@field old string[]
--- What lines cannot show: a move, a mode, a link, a folder or a binary file.
---@field note? string

--- Either puts `item` at the index, or appends to the text of the item that is there.
---@class keel.ItemChange
---@field index integer
---@field item? keel.ChatItem
---@field append? string

---@class keel.ItemDetail
---@field text string
---@field language 'diff'|'markdown'|'text'

---@class keel.JobInfo
---@field id string
---@field session string
---@field command string
---@field running boolean
---@field state string
---@field log string

---@class keel.JobsResult
---@field jobs keel.JobInfo[]

---@class keel.KeepParams
---@field session? string
---@field uri? string
---@field hunk? integer
--- A line of the file, counted from 0. This is another way to name the hunk.
---@field line? integer
--- A prompt's position. True means the named hunk's turn, or else the last unreviewed one.
---@field turn? integer|boolean
---@field all? boolean

---@class keel.LeftFileInfo
---@field uri string
---@field reason string
--- True if `keel.restore` would take the change back.
---@field canRestore boolean

---@class keel.ListSessionsParams
--- The file that the user is in, which tells which project is meant.
---@field uri? string
---@field all? boolean
---@field limit? integer

---@class keel.ListedApproval
---@field id integer
---@field scope 'project'|'session'
---@field permission string
---@field pattern string
--- What it allows, as one line of plain text.
---@field description string

---@class keel.LookupParams
---@field operation 'definition'|'hover'|'references'|'symbols'
---@field uri string
---@field position lsp.Position
---@field query string

---@class keel.MemoryResult
---@field enabled boolean
---@field folder string
---@field notes keel.NoteInfo[]

---@class keel.MoveParams
---@field session? string
---@field to string

---@class keel.NoteInfo
---@field name string
---@field uri string

---@class keel.OpenParams
---@field place string

---@class keel.Option
---@field id string
---@field label string
---@field kind 'allow_once'|'allow_project'|'allow_session'|'answer'|'reject'

---@class keel.Params

---@class keel.PastPrompt
--- Its position in the session's log, which `undo` and `pin` take.
---@field position integer
---@field text string

--- An image that the user pasted or picked, which has not been validated yet.
---@class keel.PastedImage
---@field name string
--- This is encoded in Base64.
---@field data string

---@class keel.PinParams
---@field session? string
---@field position? integer
--- A line of the transcript, counted from 0. This is another way to name the message.
---@field line? integer
---@field pinned? boolean

--- The part of an LSP diagnostic that the model is sent.
---@class keel.PromptDiagnostic
---@field range lsp.Range
---@field message string
---@field source? string

---@class keel.PromptParams
--- The file that the user is in, which tells which project is meant.
---@field uri? string
---@field range? lsp.Range
---@field diagnostics? keel.PromptDiagnostic[]
---@field text string
---@field session? string
---@field agent? string
---@field model? string
---@field effort? 'high'|'low'|'max'|'medium'|'none'|'xhigh'
---@field delivery? 'queue'|'steer'
---@field gitDiff? boolean
---@field images? keel.PastedImage[]
---@field wait? boolean

---@class keel.PromptsResult
---@field session string
---@field prompts keel.PastPrompt[]

---@class keel.ProviderSummary
---@field name string
---@field connected boolean
---@field local boolean
---@field variable? string

---@class keel.QuestionAnswer
---@field title string
--- A message from the user to the model.
---@field note? string

--- The `keel` member of `window/showMessageRequest`.
---@class keel.QuestionDetails
--- The id of the request, which `$/cancelRequest` names to withdraw it.
---@field id string
---@field kind 'approval'|'loop'|'question'|'save'|'session'|'spending'|'trust'
---@field title string
---@field detail string
--- These are in the same order as the request's actions.
---@field options keel.Option[]
---@field session? string
--- This is set only if the request comes from a session other than the current one.
---@field sessionTitle? string
---@field callId? string
--- If this is set, `detail` is a diff of that file.
---@field uri? string

---@class keel.RedoParams
---@field session? string
---@field skipConflicts? boolean
---@field force? boolean

---@class keel.RelinkParams
---@field old string
---@field to string

---@class keel.RelinkResult
---@field sessions string[]

---@class keel.RemoveApprovalParams
---@field session? string
---@field uri? string
---@field id integer

---@class keel.RenameParams
---@field session? string
---@field title string

---@class keel.RequiredSessionParams
---@field session string

---@class keel.RestoreParams
---@field session? string
---@field uris string[]

---@class keel.RetryParams
---@field session? string
---@field wait? boolean

---@class keel.RevertParams
---@field session? string
---@field uri? string
---@field hunk? integer
--- A line of the file, counted from 0. This is another way to name the hunk.
---@field line? integer
--- A prompt's position. True means the named hunk's turn, or else the last unreviewed one.
---@field turn? integer|boolean
---@field all? boolean
---@field reason? string

---@class keel.RevertResult
---@field files string[]
---@field conflicts string[]
---@field commands string[]
---@field prompt string|vim.NIL
---@field images? keel.PastedImage[]
---@field session? string
--- True if the conflicts stopped it, so that neither files nor conversation have changed.
---@field blocked? boolean
---@field outcomes? keel.FileOutcome[]
---@field left? keel.LeftFileInfo[]
---@field notes? string[]

---@class keel.RunCommandParams
--- The file that the user is in, which tells which project is meant.
---@field uri? string
---@field range? lsp.Range
---@field diagnostics? keel.PromptDiagnostic[]
---@field name string
---@field arguments? string

---@class keel.SearchSessionsParams
--- The file that the user is in, which tells which project is meant.
---@field uri? string
---@field all? boolean
---@field limit? integer
---@field text string

---@class keel.SessionOrFileParams
---@field session? string
---@field uri? string

---@class keel.SessionParams
---@field session? string

---@class keel.SessionResult
---@field session string
---@field transcript string
--- This and `message` are set only if the command waited for the turn's end.
---@field outcome? 'cancelled'|'done'|'failed'
---@field message? string

---@class keel.SessionSummary
---@field session string
---@field title string
---@field folder string
--- The Unix time in seconds.
---@field updated number
---@field current boolean
--- This and `excerpt` are set only in search results.
---@field position? integer
---@field excerpt? string

---@class keel.SetKeyParams
---@field provider string
---@field key string

---@class keel.SetKeyResult
---@field stored boolean

---@class keel.ShowBeforeParams
---@field session? string
---@field uri string
---@field show? boolean

---@class keel.ShowContextParams
---@field session? string
---@field uri? string
---@field step? integer
---@field request? boolean

---@class keel.ShowOutputParams
---@field session? string
---@field name? string

---@class keel.ShowQuestionParams
---@field question? integer

---@class keel.SlashCommandInfo
---@field name string
---@field description string

--- This is also the `keel/status` notification, so its field names are public.
---@class keel.Status
---@field state 'idle'|'waiting'|'working'
---@field session? string
---@field title? string
---@field activity? string
--- How the last turn ended.
---@field outcome? 'cancelled'|'done'|'failed'
---@field canRetry? boolean
--- The other sessions that are running, such as inline edits.
---@field others? string[]
---@field agent? string
---@field model? string
---@field effort? string
--- The tokens in the last request and reply.
---@field used? integer
---@field window? integer
---@field cost? number
---@field cacheRate? number
--- The tokens, cost and cache rate in words.
---@field usage? string
---@field todos? keel.StatusTodo[]
---@field queued? string[]
---@field queuedIds? integer[]
--- The indexes in `queued` of the prompts that will join the running turn.
---@field steering? integer[]
---@field jobs? integer
--- Commands are auto-approved. In a sandbox, that grants them hosts and ports.
---@field unasked? boolean
--- Whether commands run in a sandbox. It is left out until that is known.
---@field sandbox? 'off'|'on'|'unavailable'
--- Why the sandbox is unavailable, and the fix.
---@field sandboxProblem? string
---@field problem? keel.StatusProblem

--- Why no prompt can run.
---@class keel.StatusProblem
---@field kind 'key'|'settings'
---@field message string

---@class keel.StatusTodo
---@field content string
---@field status 'cancelled'|'completed'|'in_progress'|'pending'

---@class keel.StopJobParams
---@field session? string
---@field id string

---@class keel.UndoParams
---@field session? string
---@field skipConflicts? boolean
---@field force? boolean
---@field to? integer
--- A line of the transcript, counted from 0. This is another way to name the prompt.
---@field line? integer
---@field files? boolean
---@field conversation? boolean

---@class keel.UriResult
---@field uri string

---@class keel.WithdrawParams
---@field session? string
---@field id integer

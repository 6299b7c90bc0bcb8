// The types of docs/protocol.md. scripts/generate.py writes this file; do not edit it.
import type { Position, Range } from 'vscode-languageclient';

/** The argument and the result of each command. */
export interface Commands {
  'keel.action': { params: ActionParams; result: SessionResult };
  'keel.answer': { params: AnswerParams; result: null };
  'keel.approvals': { params: SessionOrFileParams; result: ApprovalsResult };
  'keel.cancel': { params: SessionOrFileParams; result: CancelResult };
  'keel.changes': { params: FileParams; result: FileChanges[] };
  'keel.chat': { params: ChatParams; result: null };
  'keel.choices': { params: ChoicesParams; result: ChoiceInfo[] };
  'keel.choose': { params: ChooseParams; result: null };
  'keel.clearFindings': { params: Params; result: null };
  'keel.commands': { params: FileParams; result: SlashCommandInfo[] };
  'keel.compact': { params: CompactParams; result: SessionResult };
  'keel.complete': { params: CompleteParams; result: Completion };
  'keel.deleteSession': { params: RequiredSessionParams; result: null };
  'keel.detail': { params: DetailParams; result: ItemDetail };
  'keel.exportSession': { params: ExportParams; result: ExportResult };
  'keel.forkSession': { params: ForkParams; result: SessionResult };
  'keel.history': { params: Params; result: string[] };
  'keel.jobs': { params: SessionParams; result: JobsResult };
  'keel.keep': { params: KeepParams; result: null };
  'keel.moveSession': { params: MoveParams; result: null };
  'keel.newSession': { params: SessionOrFileParams; result: SessionResult };
  'keel.open': { params: OpenParams; result: UriResult };
  'keel.openSession': { params: RequiredSessionParams; result: SessionResult };
  'keel.pin': { params: PinParams; result: null };
  'keel.prompt': { params: PromptParams; result: SessionResult };
  'keel.prompts': { params: SessionParams; result: PromptsResult };
  'keel.providers': { params: Params; result: ProviderSummary[] };
  'keel.redo': { params: RedoParams; result: RevertResult };
  'keel.relinkSessions': { params: RelinkParams; result: RelinkResult };
  'keel.removeApproval': { params: RemoveApprovalParams; result: null };
  'keel.renameSession': { params: RenameParams; result: null };
  'keel.restore': { params: RestoreParams; result: RevertResult };
  'keel.retry': { params: RetryParams; result: SessionResult };
  'keel.revert': { params: RevertParams; result: RevertResult };
  'keel.runCommand': { params: RunCommandParams; result: SessionResult };
  'keel.searchSessions': { params: SearchSessionsParams; result: SessionSummary[] };
  'keel.sessions': { params: ListSessionsParams; result: SessionSummary[] };
  'keel.setKey': { params: SetKeyParams; result: SetKeyResult };
  'keel.showBefore': { params: ShowBeforeParams; result: UriResult };
  'keel.showChanges': { params: SessionParams; result: UriResult };
  'keel.showContext': { params: ShowContextParams; result: UriResult };
  'keel.showMemory': { params: FileParams; result: MemoryResult };
  'keel.showOutput': { params: ShowOutputParams; result: UriResult };
  'keel.showQuestion': { params: ShowQuestionParams; result: UriResult };
  'keel.showTranscript': { params: SessionOrFileParams; result: UriResult };
  'keel.stopJob': { params: StopJobParams; result: JobInfo };
  'keel.trust': { params: SessionOrFileParams; result: null };
  'keel.unasked': { params: AutoApproveParams; result: SessionResult };
  'keel.undo': { params: UndoParams; result: RevertResult };
  'keel.withdraw': { params: WithdrawParams; result: Draft };
}

export interface ActionParams {
  /** The file that the user is in, which tells which project is meant. */
  uri?: string;
  range?: Range;
  diagnostics?: PromptDiagnostic[];
  action: 'ask' | 'document' | 'edit' | 'explain' | 'fix' | 'test' | 'comment';
  /** The instruction or question that the user typed. */
  text?: string;
  /** The session of an earlier action, which this one refines. */
  session?: string;
}

export interface AnswerParams {
  /** This is never implied, since the question that the user saw may have been replaced. */
  question: number;
  /** Choices are counted from 1. */
  choice: number;
  note?: string;
}

export interface ApprovalsResult {
  session: string | null;
  approvals: ListedApproval[];
}

export interface AutoApproveParams {
  session?: string;
  uri?: string;
  on: boolean;
}

/** The result of `keel.cancel`, and the `keel/drafts` notification. */
export interface CancelResult {
  drafts: Draft[];
}

/** These types are also the `keel/chat` notification, so their field names are public. */
export interface ChatItem {
  kind: 'call' | 'failure' | 'mark' | 'prompt' | 'reasoning' | 'summary' | 'task' | 'text' | 'todo' | 'warning';
  text: string;
  labels?: string[];
  status?: string;
  position?: number;
  pinned?: boolean;
  /** `Chat.detail` has more to show. */
  detail?: boolean;
  link?: string;
  /** The link leads to the whole of an output that was cut short. */
  cut?: boolean;
  added?: number;
  removed?: number;
  exitCode?: number;
  /** The names of the files that a command changed. A long list ends with a count. */
  changed?: string[];
  /** The command had full access, although there is a sandbox. */
  outsideSandbox?: boolean;
}

export interface ChatParams {
  earlier?: boolean;
}

export interface ChatUpdate {
  /** The index of the first item that was sent. */
  first: number;
  length: number;
  changes: ItemChange[];
  session?: string;
  reset?: boolean;
}

export interface ChoiceInfo {
  value: string;
  detail: string;
  current: boolean;
}

export interface ChoicesParams {
  of: 'agent' | 'effort' | 'model';
}

export interface ChooseParams {
  agent?: string;
  model?: string;
  effort?: 'high' | 'low' | 'max' | 'medium' | 'none' | 'xhigh';
}

/** An element of the reply to `keel/errors` or `keel/lookup`. */
export interface CodeLocation {
  uri: string;
  /** Lines are counted from 0. */
  line: number;
  text?: string;
}

export interface CompactParams {
  session?: string;
  wait?: boolean;
  focus?: string;
}

export interface CompleteParams {
  text: string;
}

export interface Completion {
  replaces: string;
  items: CompletionCandidate[];
}

export interface CompletionCandidate {
  label: string;
  insert: string;
  kind: 'command' | 'file' | 'folder' | 'reference' | 'skill';
  detail: string;
}

export interface DetailParams {
  index: number;
}

/** A prompt that is handed back to the user, as they typed it. */
export interface Draft {
  text: string;
  images: PastedImage[];
}

/** The `keel` member of `workspace/applyEdit`. */
export interface EditGuard {
  after: string;
  save: boolean;
  /** The digest of the text that the edits apply to. It is absent if they create the file. */
  before?: string;
}

export interface ErrorsParams {
  uri: string;
  /** How long to wait for diagnostics, in milliseconds. */
  wait: number;
}

export interface ExportParams {
  session?: string;
  format?: 'json' | 'markdown';
}

export interface ExportResult {
  text: string;
}

export interface FileChanges {
  uri: string;
  name: string;
  kind: 'changed' | 'created' | 'deleted';
  added: number;
  removed: number;
  before: string;
  hunks: HunkInfo[];
  movedFrom?: string;
  /** True if it is or was a binary file, a link or a folder, and so has no text to compare. */
  opaque?: boolean;
}

export interface FileOutcome {
  uri: string;
  outcome: 'conflict' | 'deleted' | 'moved' | 'recreated' | 'restored';
  movedFrom?: string;
}

export interface FileParams {
  /** The file that the user is in, which tells which project is meant. */
  uri?: string;
}

export interface ForkParams {
  session?: string;
  before?: number;
}

export interface HunkInfo {
  session: string;
  id: number;
  /** `count` lines from this one, counted from 0, have replaced the lines `old`. */
  line: number;
  count: number;
  edited: boolean;
  old: string[];
  /** What lines cannot show: a move, a mode, a link, a folder or a binary file. */
  note?: string;
}

/** Either puts `item` at the index, or appends to the text of the item that is there. */
export interface ItemChange {
  index: number;
  item?: ChatItem;
  append?: string;
}

export interface ItemDetail {
  text: string;
  language: 'diff' | 'markdown' | 'text';
}

export interface JobInfo {
  id: string;
  session: string;
  command: string;
  running: boolean;
  state: string;
  log: string;
}

export interface JobsResult {
  jobs: JobInfo[];
}

export interface KeepParams {
  session?: string;
  uri?: string;
  hunk?: number;
  /** A line of the file, counted from 0. This is another way to name the hunk. */
  line?: number;
  /** A prompt's position. True means the named hunk's turn, or else the last unreviewed one. */
  turn?: number | boolean;
  all?: boolean;
}

export interface LeftFileInfo {
  uri: string;
  reason: string;
  /** True if `keel.restore` would take the change back. */
  canRestore: boolean;
}

export interface ListSessionsParams {
  /** The file that the user is in, which tells which project is meant. */
  uri?: string;
  all?: boolean;
  limit?: number;
}

export interface ListedApproval {
  id: number;
  scope: 'project' | 'session';
  permission: string;
  pattern: string;
  /** What it allows, as one line of plain text. */
  description: string;
}

export interface LookupParams {
  operation: 'definition' | 'hover' | 'references' | 'symbols';
  uri: string;
  position: Position;
  query: string;
}

export interface MemoryResult {
  enabled: boolean;
  folder: string;
  notes: NoteInfo[];
}

export interface MoveParams {
  session?: string;
  to: string;
}

export interface NoteInfo {
  name: string;
  uri: string;
}

export interface OpenParams {
  place: string;
}

export interface Option {
  id: string;
  label: string;
  kind: 'allow_once' | 'allow_project' | 'allow_session' | 'answer' | 'reject';
}

export type Params = Record<string, never>;

export interface PastPrompt {
  /** Its position in the session's log, which `undo` and `pin` take. */
  position: number;
  text: string;
}

/** An image that the user pasted or picked, which has not been validated yet. */
export interface PastedImage {
  name: string;
  /** This is encoded in Base64. */
  data: string;
}

export interface PinParams {
  session?: string;
  position?: number;
  /** A line of the transcript, counted from 0. This is another way to name the message. */
  line?: number;
  pinned?: boolean;
}

/** The part of an LSP diagnostic that the model is sent. */
export interface PromptDiagnostic {
  range: Range;
  message: string;
  source?: string;
}

export interface PromptParams {
  /** The file that the user is in, which tells which project is meant. */
  uri?: string;
  range?: Range;
  diagnostics?: PromptDiagnostic[];
  text: string;
  session?: string;
  agent?: string;
  model?: string;
  effort?: 'high' | 'low' | 'max' | 'medium' | 'none' | 'xhigh';
  delivery?: 'queue' | 'steer';
  gitDiff?: boolean;
  images?: PastedImage[];
  wait?: boolean;
}

export interface PromptsResult {
  session: string;
  prompts: PastPrompt[];
}

export interface ProviderSummary {
  name: string;
  connected: boolean;
  local: boolean;
  variable?: string;
}

export interface QuestionAnswer {
  title: string;
  /** A message from the user to the model. */
  note?: string;
}

/** The `keel` member of `window/showMessageRequest`. */
export interface QuestionDetails {
  /** The id of the request, which `$/cancelRequest` names to withdraw it. */
  id: string;
  kind: 'approval' | 'loop' | 'question' | 'save' | 'session' | 'spending' | 'trust';
  title: string;
  detail: string;
  /** These are in the same order as the request's actions. */
  options: Option[];
  session?: string;
  /** This is set only if the request comes from a session other than the current one. */
  sessionTitle?: string;
  callId?: string;
  /** If this is set, `detail` is a diff of that file. */
  uri?: string;
}

export interface RedoParams {
  session?: string;
  skipConflicts?: boolean;
  force?: boolean;
}

export interface RelinkParams {
  old: string;
  to: string;
}

export interface RelinkResult {
  sessions: string[];
}

export interface RemoveApprovalParams {
  session?: string;
  uri?: string;
  id: number;
}

export interface RenameParams {
  session?: string;
  title: string;
}

export interface RequiredSessionParams {
  session: string;
}

export interface RestoreParams {
  session?: string;
  uris: string[];
}

export interface RetryParams {
  session?: string;
  wait?: boolean;
}

export interface RevertParams {
  session?: string;
  uri?: string;
  hunk?: number;
  /** A line of the file, counted from 0. This is another way to name the hunk. */
  line?: number;
  /** A prompt's position. True means the named hunk's turn, or else the last unreviewed one. */
  turn?: number | boolean;
  all?: boolean;
  reason?: string;
}

export interface RevertResult {
  files: string[];
  conflicts: string[];
  commands: string[];
  prompt: string | null;
  images?: PastedImage[];
  session?: string;
  /** True if the conflicts stopped it, so that neither files nor conversation have changed. */
  blocked?: boolean;
  outcomes?: FileOutcome[];
  left?: LeftFileInfo[];
  notes?: string[];
}

export interface RunCommandParams {
  /** The file that the user is in, which tells which project is meant. */
  uri?: string;
  range?: Range;
  diagnostics?: PromptDiagnostic[];
  name: string;
  arguments?: string;
}

export interface SearchSessionsParams {
  /** The file that the user is in, which tells which project is meant. */
  uri?: string;
  all?: boolean;
  limit?: number;
  text: string;
}

export interface SessionOrFileParams {
  session?: string;
  uri?: string;
}

export interface SessionParams {
  session?: string;
}

export interface SessionResult {
  session: string;
  transcript: string;
  /** This and `message` are set only if the command waited for the turn's end. */
  outcome?: 'cancelled' | 'done' | 'failed';
  message?: string;
}

export interface SessionSummary {
  session: string;
  title: string;
  folder: string;
  /** The Unix time in seconds. */
  updated: number;
  current: boolean;
  /** This and `excerpt` are set only in search results. */
  position?: number;
  excerpt?: string;
}

export interface SetKeyParams {
  provider: string;
  key: string;
}

export interface SetKeyResult {
  stored: boolean;
}

export interface ShowBeforeParams {
  session?: string;
  uri: string;
  show?: boolean;
}

export interface ShowContextParams {
  session?: string;
  uri?: string;
  step?: number;
  request?: boolean;
}

export interface ShowOutputParams {
  session?: string;
  name?: string;
}

export interface ShowQuestionParams {
  question?: number;
}

export interface SlashCommandInfo {
  name: string;
  description: string;
}

/** This is also the `keel/status` notification, so its field names are public. */
export interface Status {
  state: 'idle' | 'waiting' | 'working';
  session?: string;
  title?: string;
  activity?: string;
  /** How the last turn ended. */
  outcome?: 'cancelled' | 'done' | 'failed';
  canRetry?: boolean;
  /** The other sessions that are running, such as inline edits. */
  others?: string[];
  agent?: string;
  model?: string;
  effort?: string;
  /** The tokens in the last request and reply. */
  used?: number;
  window?: number;
  cost?: number;
  cacheRate?: number;
  /** The tokens, cost and cache rate in words. */
  usage?: string;
  todos?: StatusTodo[];
  queued?: string[];
  queuedIds?: number[];
  /** The indexes in `queued` of the prompts that will join the running turn. */
  steering?: number[];
  jobs?: number;
  /** Commands are auto-approved. In a sandbox, that grants them hosts and ports. */
  unasked?: boolean;
  /** Whether commands run in a sandbox. It is left out until that is known. */
  sandbox?: 'off' | 'on' | 'unavailable';
  /** Why the sandbox is unavailable, and the fix. */
  sandboxProblem?: string;
  problem?: StatusProblem;
}

/** Why no prompt can run. */
export interface StatusProblem {
  kind: 'key' | 'settings';
  message: string;
}

export interface StatusTodo {
  content: string;
  status: 'cancelled' | 'completed' | 'in_progress' | 'pending';
}

export interface StopJobParams {
  session?: string;
  id: string;
}

export interface UndoParams {
  session?: string;
  skipConflicts?: boolean;
  force?: boolean;
  to?: number;
  /** A line of the transcript, counted from 0. This is another way to name the prompt. */
  line?: number;
  files?: boolean;
  conversation?: boolean;
}

export interface UriResult {
  uri: string;
}

export interface WithdrawParams {
  session?: string;
  id: number;
}

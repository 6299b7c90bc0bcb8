// The types of docs/protocol.md. The server omits fields that are empty, zero or false.
import type { Range } from 'vscode-languageclient';

/** One entry of the conversation. */
export interface ChatItem {
  kind:
    | 'prompt'
    | 'text'
    | 'reasoning'
    | 'call'
    | 'mark'
    | 'task'
    | 'todo'
    | 'summary'
    | 'warning'
    | 'failure';
  text?: string;
  labels?: string[];
  status?: string;
  /** The exit code of a command, if it is not 0. */
  exitCode?: number;
  position?: number;
  pinned?: boolean;
  /** True if `keel.detail` has more to show for this item. */
  detail?: boolean;
  link?: string;
  /** True if the output was truncated. `link` then points to the full output. */
  cut?: boolean;
  added?: number;
  removed?: number;
}

/** Replaces the item at `index`, or appends text to it. */
export interface ChatChange {
  index: number;
  item?: ChatItem;
  append?: string;
}

/** The `keel/chat` notification. The client holds the items from `first` up to `length`. */
export interface ChatUpdate {
  session?: string;
  reset?: boolean;
  first: number;
  length: number;
  changes?: ChatChange[];
}

export interface Todo {
  content: string;
  status: 'pending' | 'in_progress' | 'completed' | 'cancelled';
}

/** The `keel/status` notification. */
export interface Status {
  session?: string;
  title?: string;
  state: 'idle' | 'working' | 'waiting';
  activity?: string;
  outcome?: 'done' | 'cancelled' | 'failed';
  /** True if `keel.retry` can run the failed turn again. */
  canRetry?: boolean;
  /** The ids of other running sessions, such as inline edits. */
  others?: string[];
  agent?: string;
  model?: string;
  effort?: string;
  used?: number;
  window?: number;
  cost?: number;
  cacheRate?: number;
  usage?: string;
  todos?: Todo[];
  queued?: string[];
  /** The ids that `keel.withdraw` takes, parallel to `queued`. */
  queuedIds?: number[];
  /** The indexes in `queued` of the prompts that will join the running turn. */
  steering?: number[];
  jobs?: number;
  /** True if commands are auto-approved. */
  unasked?: boolean;
  problem?: { kind: 'key' | 'settings'; message: string };
}

/** The `keel` field of `window/showMessageRequest`. */
export interface QuestionInfo {
  id: string;
  kind: 'approval' | 'save' | 'trust' | 'spending' | 'loop' | 'question' | 'session';
  title: string;
  detail?: string;
  session?: string;
  /** Set only if the question was not the current session's when it was asked. */
  sessionTitle?: string;
  callId?: string;
  uri?: string;
  /** Parallel to the request's actions. */
  options: QuestionOption[];
}

export interface QuestionOption {
  id: string;
  label: string;
  kind: 'allow_once' | 'allow_session' | 'allow_project' | 'reject' | 'answer';
}

export interface Image {
  name: string;
  /** Base64-encoded. */
  data: string;
}

/** A prompt that the server hands back to the user. It is the result of `keel.withdraw`. */
export interface Draft {
  text: string;
  images?: Image[];
}

/** The result of `keel.cancel`, and the `keel/drafts` notification. */
export interface Drafts {
  drafts?: Draft[];
}

export interface Answer {
  title: string;
  note?: string;
}

/** The result of `keel.detail`. */
export interface ItemDetail {
  text: string;
  language: 'diff' | 'text' | 'markdown';
}

export interface Completion {
  label: string;
  insert: string;
  kind: 'file' | 'folder' | 'reference' | 'command' | 'skill';
  detail?: string;
}

/** The result of `keel.complete`. */
export interface Completions {
  replaces?: string;
  items?: Completion[];
}

/** An element of the result of `keel.choices`. */
export interface Choice {
  value: string;
  detail?: string;
  current?: boolean;
}

export interface Hunk {
  session: string;
  id: number;
  line?: number;
  count?: number;
  old?: string[];
  edited?: boolean;
}

/** An element of the result of `keel.changes`. */
export interface ChangedFile {
  uri: string;
  name: string;
  kind: 'changed' | 'created' | 'deleted';
  added?: number;
  removed?: number;
  before: string;
  hunks?: Hunk[];
}

/** An element of the result of `keel.providers`. */
export interface Provider {
  name: string;
  variable?: string;
  connected?: boolean;
  local?: boolean;
}

/** An element of the result of `keel.sessions` or `keel.searchSessions`. */
export interface SessionInfo {
  session: string;
  title: string;
  /** Unix time in seconds. */
  updated: number;
  current: boolean;
  excerpt?: string;
}

/** A background job in the result of `keel.jobs`. */
export interface Job {
  id: string;
  session: string;
  command: string;
  running: boolean;
  state: string;
  log: string;
}

/** The result of `keel.approvals`. */
export interface Approvals {
  session: string | null;
  approvals: { id: number; scope: string; permission: string; pattern: string }[];
}

/** The result of `keel.revert`, `keel.undo` and `keel.redo`. */
export interface UndoResult {
  files: string[];
  conflicts: string[];
  commands: string[];
  prompt: string | null;
  images?: Image[];
}

/** The argument of `keel.action`. */
export interface ActionParams {
  action: 'fix' | 'edit' | 'document' | 'test' | 'explain' | 'ask';
  uri: string;
  range?: Range;
  text?: string;
  session?: string;
}

/** An element of the reply to `keel/errors` or `keel/lookup`. */
export interface CodeLocation {
  uri: string;
  line: number;
  text?: string;
}

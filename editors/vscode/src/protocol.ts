// The messages of docs/protocol.md. The server leaves out members that are empty, zero or false.
import type { Range } from 'vscode-languageclient';

export interface Item {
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
  position?: number;
  pinned?: boolean;
  detail?: boolean;
  link?: string;
  cut?: boolean;
  added?: number;
  removed?: number;
}

export interface ChatChange {
  index: number;
  item?: Item;
  append?: string;
}

/** `keel/chat` */
export interface Chat {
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

/** `keel/status` */
export interface Status {
  session?: string;
  title?: string;
  state: 'idle' | 'working' | 'waiting';
  activity?: string;
  outcome?: 'done' | 'cancelled' | 'failed';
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
  steering?: number[];
  jobs?: number;
  unasked?: boolean;
  problem?: { kind: 'key' | 'settings'; message: string };
}

/** The member `keel` of `window/showMessageRequest` */
export interface Asked {
  id: string;
  kind: 'approval' | 'save' | 'trust' | 'spending' | 'loop' | 'question' | 'session';
  title: string;
  detail?: string;
  session?: string;
  uri?: string;
}

export interface Answer {
  title: string;
  note?: string;
}

/** `keel.detail` */
export interface Detail {
  text: string;
  language: 'diff' | 'text' | 'markdown';
}

export interface Completion {
  label: string;
  insert: string;
  kind: 'file' | 'folder' | 'reference' | 'command' | 'skill';
  detail?: string;
}

/** `keel.complete` */
export interface Completions {
  replaces?: string;
  items?: Completion[];
}

/** `keel.choices` */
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

/** `keel.changes` */
export interface ChangedFile {
  uri: string;
  name: string;
  kind: 'changed' | 'created' | 'deleted';
  added?: number;
  removed?: number;
  before: string;
  hunks?: Hunk[];
}

/** `keel.providers` */
export interface Provider {
  name: string;
  variable?: string;
  connected?: boolean;
  local?: boolean;
}

/** What `keel.revert`, `keel.undo` and `keel.redo` did */
export interface Reversal {
  files: string[];
  conflicts: string[];
  commands: string[];
  prompt: string | null;
}

/** The argument of `keel.action` */
export interface Action {
  action: 'fix' | 'edit' | 'document' | 'test' | 'explain' | 'ask';
  uri: string;
  range?: Range;
  text?: string;
  session?: string;
}

/** An answer to `keel/errors` or `keel/lookup` */
export interface Place {
  uri: string;
  line: number;
  text?: string;
}

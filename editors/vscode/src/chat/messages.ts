// The messages that the extension and the chat webview exchange.
import type {
  ChatUpdate,
  Completion,
  FileChanges,
  ItemDetail,
  PastedImage,
  PromptParams,
  QuestionAnswer,
  QuestionDetails,
  Status,
} from '../protocol';

/** The only commands that the webview may run, without their `keel.ui.` prefix. */
export const WEBVIEW_COMMANDS = [
  'connect',
  'fixStartupError',
  'jobs',
  'keepAll',
  'pickAgent',
  'pickEffort',
  'pickModel',
  'pickSession',
  'restart',
  'retry',
  'revertAll',
  'review',
  'showContext',
  'stopChat',
] as const;
export type WebviewCommand = (typeof WEBVIEW_COMMANDS)[number];

/** The server's limit on the total size of one prompt's images. */
export const MAX_IMAGE_MEGABYTES = 15;

/** Whether a prompt joins the running turn (`steer`) or waits for it to end (`queue`). */
export type Delivery = NonNullable<PromptParams['delivery']>;

/** A changed file as the chat lists it. */
export type FileSummary = Omit<FileChanges, 'hunks'>;

/** An attachment as the input box displays it. */
export interface Chip {
  id: number;
  kind: 'selection' | 'diagnostics' | 'gitDiff' | 'image';
  label: string;
}

/** The requests that the webview can send to the extension. */
export interface WebviewRequests {
  ready(): void;
  runCommand(command: WebviewCommand): void;
  send(text: string, delivery: Delivery): void;
  editQueued(id: number): void;
  removeQueued(id: number): void;
  answer(id: string, answer: QuestionAnswer): void;
  complete(text: string): Completion;
  history(): string[];
  detail(index: number): ItemDetail;
  loadEarlier(): void;
  openLocation(location: string): void;
  openUrl(url: string): void;
  showDiff(uri: string): void;
  copy(text: string): void;
  rewind(position: number): void;
  pin(position: number, pinned: boolean): void;
  attach(): void;
  attachImage(image: PastedImage): void;
  detach(id: number): void;
}

export interface WebviewRequest {
  id: number;
  name: string;
  args: unknown[];
}

export type ExtensionMessage =
  | { type: 'reply'; id: number; result?: unknown; error?: string }
  | { type: 'chat'; chat: ChatUpdate }
  | { type: 'status'; status?: Status; startupError?: string; fixTitle?: string }
  | { type: 'questions'; questions: QuestionDetails[] }
  | { type: 'changes'; files: FileSummary[] }
  | { type: 'chips'; chips: Chip[] }
  | { type: 'draft'; text: string }
  | { type: 'focus' };

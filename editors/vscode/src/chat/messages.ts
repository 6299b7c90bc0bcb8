// All that passes between the extension and the chat's page.

import type { Answer, Asked, ChangedFile, Chat, Completions, Detail, Status } from '../protocol';

/** The commands that the page's buttons may run, each without its `keel.ui.` */
export const BUTTONS = [
  'connect',
  'fixTrouble',
  'jobs',
  'keepAll',
  'pickAgent',
  'pickEffort',
  'pickModel',
  'pickSession',
  'restart',
  'revertAll',
  'review',
  'showContext',
  'stop',
] as const;
export type Button = (typeof BUTTONS)[number];

/** The server takes no more than this with one prompt. */
export const IMAGE_MEGABYTES = 15;

export type Delivery = 'steer' | 'queue';

export interface Image {
  name: string;
  /** In Base64. */
  data: string;
}

export interface Chip {
  id: number;
  kind: 'selection' | 'diagnostics' | 'gitDiff' | 'image';
  label: string;
}

export interface Question extends Asked {
  choices: string[];
}

/** What the page may ask for. */
export interface Requests {
  ready(): void;
  press(button: Button): void;
  send(text: string, delivery: Delivery): void;
  answer(id: string, answer: Answer): void;
  complete(text: string): Completions;
  history(): string[];
  detail(index: number): Detail;
  earlier(): void;
  open(place: string): void;
  browse(address: string): void;
  compare(uri: string): void;
  copy(text: string): void;
  rewind(position: number): void;
  pin(position: number, pinned: boolean): void;
  attach(): void;
  attachImage(image: Image): void;
  detach(id: number): void;
}

export interface Request {
  id: number;
  name: string;
  given: unknown[];
}

export type ToPage =
  | { type: 'reply'; id: number; result?: unknown; error?: string }
  | { type: 'chat'; chat: Chat }
  | { type: 'status'; status?: Status; trouble?: string; remedy?: string }
  | { type: 'questions'; questions: Question[] }
  | { type: 'changes'; files: Omit<ChangedFile, 'hunks'>[] }
  | { type: 'chips'; chips: Chip[] }
  | { type: 'draft'; text: string }
  | { type: 'focus' };

// The page's line to the extension.

import type { Button, Requests, ToPage } from '../chat/messages';
import { fill, make, withCode } from './dom';

type Reply = Extract<ToPage, { type: 'reply' }>;
type Name = keyof Requests;

const api = acquireVsCodeApi<{ draft: string }>();
const pending = new Map<number, (reply: Reply) => void>();
// A reply that was meant for the page before a reload must match nothing.
let lastId = Date.now();

/** Says why the last thing that the user tried has failed. */
export const failure = make('p', { className: 'failed', role: 'alert' });

export function listen(receive: (message: Exclude<ToPage, Reply>) => void): void {
  window.addEventListener('message', ({ data }: MessageEvent<ToPage>) => {
    if (data.type !== 'reply') {
      receive(data);
      return;
    }
    pending.get(data.id)?.(data);
    pending.delete(data.id);
  });
}

/** Resolves with nothing if it fails, and shows why. */
export function ask<N extends Name>(
  name: N,
  ...given: Parameters<Requests[N]>
): Promise<{ result: ReturnType<Requests[N]> } | undefined> {
  return new Promise((resolve) => {
    pending.set(++lastId, ({ result, error }) => {
      if (error !== undefined) fill(failure, ...withCode(error));
      resolve(error === undefined ? { result: result as ReturnType<Requests[N]> } : undefined);
    });
    api.postMessage({ id: lastId, name, given });
  });
}

export function pressing(button: Button): () => unknown {
  return () => ask('press', button);
}

/** VS Code keeps this through reloads. */
export const draft = {
  load: () => api.getState()?.draft ?? '',
  save: (text: string) => api.setState({ draft: text }),
};

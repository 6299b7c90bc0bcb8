// The webview's side of the message channel to the extension.
import type { ExtensionMessage, WebviewCommand, WebviewRequests } from '../chat/messages';
import { createElement, renderInlineCode, setChildren } from './dom';

type Reply = Extract<ExtensionMessage, { type: 'reply' }>;
type RequestName = keyof WebviewRequests;

const api = acquireVsCodeApi<{ draft: string }>();
const pending = new Map<number, (reply: Reply) => void>();
// Ids start at the current time, so a reply meant for the webview before a reload matches nothing.
let lastId = Date.now();

/** Shows the error from the user's last action. */
export const errorBanner = createElement('p', { className: 'error-banner', role: 'alert' });

export function listen(receive: (message: Exclude<ExtensionMessage, Reply>) => void): void {
  window.addEventListener('message', ({ data }: MessageEvent<ExtensionMessage>) => {
    if (data.type !== 'reply') {
      receive(data);
      return;
    }
    pending.get(data.id)?.(data);
    pending.delete(data.id);
  });
}

/**
 * Sends a request to the extension. On failure it shows the error and resolves with `undefined`.
 */
export function request<N extends RequestName>(
  name: N,
  ...args: Parameters<WebviewRequests[N]>
): Promise<{ result: ReturnType<WebviewRequests[N]> } | undefined> {
  return new Promise((resolve) => {
    pending.set(++lastId, ({ result, error }) => {
      if (error !== undefined) setChildren(errorBanner, ...renderInlineCode(error));
      resolve(
        error === undefined ? { result: result as ReturnType<WebviewRequests[N]> } : undefined,
      );
    });
    api.postMessage({ id: lastId, name, args });
  });
}

/** Returns a click handler that runs one of the extension's commands. */
export function commandHandler(command: WebviewCommand): () => unknown {
  return () => request('runCommand', command);
}

/** The input's text, which VS Code preserves across reloads. */
export const savedDraft = {
  load: () => api.getState()?.draft ?? '',
  save: (text: string) => api.setState({ draft: text }),
};

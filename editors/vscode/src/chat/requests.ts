// Handles the requests that the chat webview sends to the extension.
import * as vscode from 'vscode';
import type { Draft } from '../protocol';
import type { Server } from '../server';
import { runCommand } from '../utils';
import type { Attachments } from './attachments';
import { WEBVIEW_COMMANDS, type WebviewRequest, type WebviewRequests } from './messages';
import type { PendingQuestions } from './questions';

interface Dependencies {
  server: Server;
  questions: PendingQuestions;
  attachments: Attachments;
  ready: () => Promise<void>;
  restoreDrafts: (drafts: Draft[]) => Promise<void>;
}

type Handlers = {
  [Name in keyof WebviewRequests]: (...args: Parameters<WebviewRequests[Name]>) => unknown;
};

const ATTACH_MENU = [
  { label: '$(selection) Selection', command: 'attachSelection' },
  { label: '$(warning) Problems in this file', command: 'attachDiagnostics' },
  { label: '$(git-compare) Uncommitted changes', command: 'attachGitDiff' },
  { label: '$(file-media) Image…', command: 'attachImage' },
];

/**
 * The webview displays untrusted text, so it can call only the handlers listed here and never an
 * arbitrary command.
 */
export function createRequestHandler(
  dependencies: Dependencies,
): (request: WebviewRequest) => Promise<unknown> {
  const handlersByName = new Map(Object.entries(createHandlers(dependencies)));
  return async ({ name, args }) => {
    const handler = handlersByName.get(name) as ((...args: unknown[]) => unknown) | undefined;
    if (!handler) throw new Error(`Unknown chat request: ${name}`);
    return await handler(...args);
  };
}

function createHandlers({
  server,
  questions,
  attachments,
  ready,
  restoreDrafts,
}: Dependencies): Handlers {
  const withdraw = (id: number) =>
    server.run('keel.withdraw', { session: server.status?.session, id });
  return {
    ready,
    runCommand: async (command) => {
      if (!WEBVIEW_COMMANDS.includes(command)) throw new Error(`The chat may not run ${command}.`);
      await runCommand(command);
    },
    send: (text, delivery) =>
      attachments.sendWith((fields) => server.run('keel.prompt', { ...fields, text, delivery })),
    editQueued: async (id) => restoreDrafts([await withdraw(id)]),
    removeQueued: async (id) => {
      await withdraw(id);
    },
    answer: (id, answer) => {
      questions.answer(id, answer);
    },
    complete: (text) => server.run('keel.complete', { text }),
    history: () => server.run('keel.history'),
    detail: (index) => server.run('keel.detail', { index }),
    loadEarlier: () => server.run('keel.chat', { earlier: true }),
    openLocation: (place) => server.run('keel.open', { place }),
    openUrl: (url) => {
      if (!/^https?:\/\//i.test(url)) throw new Error('The chat opens only http and https links.');
      return vscode.env.openExternal(vscode.Uri.parse(url));
    },
    showDiff: (uri) => runCommand('diff', vscode.Uri.parse(uri)),
    copy: (text) => vscode.env.clipboard.writeText(text),
    rewind: (to) => runCommand('rewind', to),
    pin: (position, pinned) =>
      server.run('keel.pin', { session: server.status?.session, position, pinned }),
    attach: async () => {
      const chosen = await vscode.window.showQuickPick(ATTACH_MENU, { title: 'Add to the prompt' });
      if (chosen) await runCommand(chosen.command);
    },
    attachImage: (image) => {
      attachments.addImage(image);
    },
    detach: (id) => {
      attachments.remove(id);
    },
  };
}

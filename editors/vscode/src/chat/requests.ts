import * as vscode from 'vscode';
import { runCommand } from '../commands';
import type { Server } from '../server';
import type { Attachments } from './attachments';
import { BUTTONS, type Request, type Requests } from './messages';
import type { Questions } from './questions';
import type { ChatView } from './view';

interface Parts {
  server: Server;
  view: ChatView;
  questions: Questions;
  attachments: Attachments;
  ready: () => Promise<void>;
}

type Handlers = { [Name in keyof Requests]: (...given: Parameters<Requests[Name]>) => unknown };

const ATTACHABLE = [
  { label: '$(selection) Selection', command: 'attachSelection' },
  { label: '$(warning) Problems in this file', command: 'attachDiagnostics' },
  { label: '$(git-compare) Uncommitted changes', command: 'attachGitDiff' },
  { label: '$(file-media) Image…', command: 'attachImage' },
];

/** Serves the page, which shows text from anywhere and so can name no command of its own. */
export function serving(parts: Parts): (request: Request) => Promise<unknown> {
  const allowed = new Map(Object.entries(handlers(parts)));
  return async ({ name, given }) => {
    const handler = allowed.get(name) as ((...given: unknown[]) => unknown) | undefined;
    if (!handler) throw new Error(`The chat cannot ask for ${name}.`);
    return await handler(...given);
  };
}

function handlers({ server, questions, attachments, ready }: Parts): Handlers {
  return {
    ready,
    press: async (button) => {
      if (!BUTTONS.includes(button)) throw new Error(`The chat has no button ${button}.`);
      await runCommand(button);
    },
    send: (text, delivery) =>
      attachments.spend((fields) => server.run('keel.prompt', { ...fields, text, delivery })),
    answer: (id, answer) => {
      questions.answer(id, answer);
    },
    complete: (text) => server.run('keel.complete', { text }),
    history: () => server.run('keel.history'),
    detail: (index) => server.run('keel.detail', { index }),
    earlier: () => server.run('keel.chat', { earlier: true }),
    open: (place) => server.run('keel.open', { place }),
    browse: (address) => {
      if (!/^https?:\/\//i.test(address)) throw new Error('The chat opens only web addresses.');
      return vscode.env.openExternal(vscode.Uri.parse(address));
    },
    compare: (uri) => runCommand('diff', vscode.Uri.parse(uri)),
    copy: (text) => vscode.env.clipboard.writeText(text),
    rewind: (to) => runCommand('rewind', to),
    pin: (position, pinned) =>
      server.run('keel.pin', { session: server.status?.session, position, pinned }),
    attach: async () => {
      const chosen = await vscode.window.showQuickPick(ATTACHABLE, { title: 'Add to the prompt' });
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

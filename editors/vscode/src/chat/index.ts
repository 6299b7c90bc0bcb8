import * as vscode from 'vscode';
import type { ChangedFile } from '../protocol';
import type { Server } from '../server';
import { Attachments } from './attachments';
import { Notices } from './notices';
import { Questions } from './questions';
import { serving } from './requests';
import { ChatView, VIEW } from './view';

/** Adds the chat view and its commands, and makes it the place for the server's questions. */
export function registerChat(context: vscode.ExtensionContext, server: Server): void {
  const view = new ChatView(context.extensionUri);
  const notices = new Notices(view);
  const questions = new Questions(showQuestions);
  const attachments = new Attachments(showChips);

  function showStatus(): void {
    view.post({ type: 'status', status: server.status, trouble: server.trouble });
  }

  function showQuestions(): void {
    view.post({ type: 'questions', questions: questions.all });
    view.badge(questions.all.length);
  }

  function showChips(): void {
    view.post({ type: 'chips', chips: attachments.chips });
  }

  async function showChanges(): Promise<void> {
    const files = await server.run<ChangedFile[]>('keel.changes');
    view.post({ type: 'changes', files: files.map((file) => ({ ...file, hunks: undefined })) });
  }

  async function ready(): Promise<void> {
    showStatus();
    showQuestions();
    showChips();
    view.onLoaded();
    // A server that has yet to start sends these by itself.
    if (server.status && !server.trouble)
      await Promise.all([server.run('keel.chat'), showChanges()]);
  }

  const attaching = (name: string, attach: () => unknown) =>
    vscode.commands.registerCommand(`keel.ui.${name}`, async () => {
      try {
        await attach();
        await view.focus();
      } catch (error) {
        void vscode.window.showWarningMessage((error as Error).message);
      }
    });

  view.serve = serving({ server, view, questions, attachments, ready });
  server.ask = (asked, choices, token) => {
    if (!questions.all.length) notices.asked();
    return questions.ask(asked, choices, token);
  };
  context.subscriptions.push(
    vscode.window.registerWebviewViewProvider(VIEW, view, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    server.onChat((chat) => {
      view.post({ type: 'chat', chat });
    }),
    server.onStatus((status) => {
      showStatus();
      notices.follow(status);
    }),
    server.onTrouble(showStatus),
    server.onChanges(showChanges),
    vscode.workspace.onDidChangeTextDocument(attachments.follow.bind(attachments)),
    vscode.commands.registerCommand('keel.ui.focusChat', () => view.focus()),
    vscode.commands.registerCommand('keel.ui.setDraft', (text: string) => view.focus(text)),
    attaching('attachSelection', attachments.addSelection.bind(attachments)),
    attaching('attachDiagnostics', attachments.addDiagnostics.bind(attachments)),
    attaching('attachGitDiff', attachments.addGitDiff.bind(attachments)),
    attaching('attachImage', attachments.pickImages.bind(attachments)),
  );
}

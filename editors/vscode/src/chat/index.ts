import * as vscode from 'vscode';
import { registerCommands } from '../commands';
import type { Hunks } from '../review/hunks';
import { messageOf, type Server } from '../server';
import { Attachments } from './attachments';
import { Notices } from './notices';
import { Questions } from './questions';
import { serving } from './requests';
import { ChatView, VIEW } from './view';

/** Adds the chat view and its commands, and makes it the place for the server's questions. */
export function registerChat(context: vscode.ExtensionContext, server: Server, hunks: Hunks): void {
  const view = new ChatView(context.extensionUri);
  const notices = new Notices(view);
  const questions = new Questions(showQuestions);
  const attachments = new Attachments(showChips);
  let hasSentChat = false;

  function showStatus(): void {
    const { status, trouble, remedy } = server;
    view.post({ type: 'status', status, trouble, remedy });
  }

  function showQuestions(): void {
    view.post({ type: 'questions', questions: questions.all });
    view.badge(questions.all.length);
  }

  function showChips(): void {
    view.post({ type: 'chips', chips: attachments.chips });
  }

  function showChanges(): void {
    const files = hunks.files.map((file) => ({ ...file, hunks: undefined }));
    view.post({ type: 'changes', files });
  }

  async function ready(): Promise<void> {
    showStatus();
    showQuestions();
    showChips();
    showChanges();
    view.onLoaded();
    // The page may have missed it. A server that has yet to send the chat does so by itself.
    if (hasSentChat && !server.trouble) await server.run('keel.chat');
  }

  const attaching = (attach: () => unknown) => async () => {
    try {
      await attach();
      await view.focus();
    } catch (error) {
      void vscode.window.showWarningMessage(messageOf(error));
    }
  };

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
      hasSentChat = true;
      view.post({ type: 'chat', chat });
    }),
    server.onStatus((status) => {
      showStatus();
      notices.follow(status);
    }),
    server.onTrouble(showStatus),
    hunks.onChange(showChanges),
    vscode.workspace.onDidChangeTextDocument(attachments.follow.bind(attachments)),
  );
  registerCommands(context, {
    focusChat: () => view.focus(),
    setDraft: (text: string) => view.focus(text),
    attachSelection: attaching(attachments.addSelection.bind(attachments)),
    attachDiagnostics: attaching(attachments.addDiagnostics.bind(attachments)),
    attachGitDiff: attaching(attachments.addGitDiff.bind(attachments)),
    attachImage: attaching(attachments.pickImages.bind(attachments)),
  });
}

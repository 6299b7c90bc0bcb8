// Connects the chat webview to the server: forwards state, and registers the chat's commands.
import * as vscode from 'vscode';
import type { Draft, Status } from '../protocol';
import type { PendingChanges } from '../review/pendingChanges';
import { errorMessage, type Server } from '../server';
import { registerCommands } from '../utils';
import { Attachments, SavedImages } from './attachments';
import { PendingQuestions } from './questions';
import { createRequestHandler } from './requests';
import { CHAT_VIEW_ID, ChatView } from './view';

/** Registers the chat view and its commands, and routes the server's questions to it. */
export function registerChat(
  context: vscode.ExtensionContext,
  server: Server,
  changes: PendingChanges,
): void {
  const view = new ChatView(context.extensionUri);
  const notifications = new HiddenChatNotifications(view);
  const questions = new PendingQuestions(postQuestions);
  const attachments = new Attachments(new SavedImages(context), postChips);
  let hasReceivedChat = false;

  function postStatus(): void {
    const { status, startupError, fixTitle } = server;
    view.post({ type: 'status', status, startupError, fixTitle });
  }

  function postQuestions(): void {
    view.post({ type: 'questions', questions: questions.all });
    view.setBadge(questions.all.length);
  }

  function postChips(): void {
    view.post({ type: 'chips', chips: attachments.chips });
  }

  function postChanges(): void {
    const files = changes.files.map((file) => ({ ...file, hunks: undefined }));
    view.post({ type: 'changes', files });
  }

  /** Sends all current state to a webview that has just loaded. */
  async function ready(): Promise<void> {
    postStatus();
    postQuestions();
    postChips();
    postChanges();
    view.onLoaded();
    // Ask for the conversation again, since the webview may have missed it. A server that has not
    // sent it yet will do so without being asked.
    if (hasReceivedChat && !server.startupError) await server.run('keel.chat');
  }

  /** Puts prompts back in the input, in addition to what is already typed or attached there. */
  async function restoreDrafts(drafts: Draft[]): Promise<void> {
    if (drafts.length === 0) return;
    for (const image of drafts.flatMap(({ images = [] }) => images)) attachments.addImage(image);
    await view.focus(drafts.map(({ text }) => text).join('\n\n'));
  }

  const attachCommand = (attach: () => unknown) => async () => {
    try {
      await attach();
      await view.focus();
    } catch (error) {
      void vscode.window.showWarningMessage(errorMessage(error));
    }
  };

  view.handleRequest = createRequestHandler({
    server,
    questions,
    attachments,
    ready,
    restoreDrafts,
  });
  server.ask = (info, token) => {
    if (!questions.all.length) notifications.onQuestion();
    return questions.ask(info, token);
  };
  context.subscriptions.push(
    vscode.window.registerWebviewViewProvider(CHAT_VIEW_ID, view, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    server.onChat((chat) => {
      hasReceivedChat = true;
      view.post({ type: 'chat', chat });
    }),
    server.onStatus((status) => {
      postStatus();
      notifications.onStatus(status);
    }),
    server.onDrafts(restoreDrafts),
    server.onStartupError(postStatus),
    changes.onChange(postChanges),
    vscode.workspace.onDidChangeTextDocument(attachments.trackEdit.bind(attachments)),
  );
  registerCommands(context, {
    focusChat: () => view.focus(),
    restoreDraft: (draft: Draft) => restoreDrafts([draft]),
    attachSelection: attachCommand(attachments.addSelection.bind(attachments)),
    attachDiagnostics: attachCommand(attachments.addDiagnostics.bind(attachments)),
    attachGitDiff: attachCommand(attachments.addGitDiff.bind(attachments)),
    attachImage: attachCommand(attachments.pickImages.bind(attachments)),
  });
}

/**
 * Notifies the user when the hidden chat finishes or needs an answer. The messages never quote the
 * model, because a notification would render command links in its text.
 */
class HiddenChatNotifications {
  private previous: Status | undefined;

  constructor(private readonly view: ChatView) {}

  onQuestion(): void {
    void this.notify('Keel is waiting for your answer.');
  }

  onStatus(status: Status): void {
    const { previous } = this;
    this.previous = status;
    const wasRunning =
      previous &&
      previous.state !== 'idle' &&
      !previous.outcome &&
      previous.session === status.session;
    if (!wasRunning) return;
    if (status.outcome === 'done') void this.notify('Keel is done.');
    if (status.outcome === 'failed') void this.notify('Keel could not finish.');
  }

  private async notify(message: string): Promise<void> {
    if (this.view.visible) return;
    if (await vscode.window.showInformationMessage(message, 'Open Chat')) await this.view.focus();
  }
}

import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import { errorMessage } from '../server';
import type { ExtensionMessage, WebviewRequest } from './messages';

export const CHAT_VIEW_ID = 'keel.chatView';

/**
 * The chat's sidebar webview. VS Code creates it only when it is first shown, and may reload it.
 */
export class ChatView implements vscode.WebviewViewProvider {
  /** Produces the reply to a request from the webview. */
  handleRequest: (request: WebviewRequest) => Promise<unknown> = () => Promise.resolve();

  private view: vscode.WebviewView | undefined;
  private loaded = false;
  /** Messages that wait for the webview to load. */
  private outbox: ExtensionMessage[] = [];
  private questionCount = 0;

  constructor(private readonly extensionUri: vscode.Uri) {}

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    const localResourceRoots = ['dist', 'media'].map((folder) =>
      vscode.Uri.joinPath(this.extensionUri, folder),
    );
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots };
    view.webview.html = webviewHtml(view.webview, this.extensionUri);
    view.webview.onDidReceiveMessage((request: WebviewRequest) => this.reply(request));
    view.onDidDispose(() => {
      this.view = undefined;
      this.loaded = false;
    });
    this.setBadge(this.questionCount);
  }

  /**
   * Sends a state update. It is safe to lose one, because a new webview receives all state again.
   */
  post(message: ExtensionMessage): void {
    void this.view?.webview.postMessage(message);
  }

  /** Shows the view and focuses its input. If `draft` is given, it is added to the input. */
  async focus(draft?: string): Promise<void> {
    await vscode.commands.executeCommand(`${CHAT_VIEW_ID}.focus`);
    this.outbox.push(draft ? { type: 'draft', text: draft } : { type: 'focus' });
    if (this.loaded) this.onLoaded();
  }

  onLoaded(): void {
    this.loaded = true;
    for (const message of this.outbox.splice(0)) this.post(message);
  }

  /** Shows the number of unanswered questions on the view's icon. */
  setBadge(questionCount: number): void {
    this.questionCount = questionCount;
    if (this.view)
      this.view.badge = { value: questionCount, tooltip: questionCount ? 'Waiting for you' : '' };
  }

  private async reply(request: WebviewRequest): Promise<void> {
    const { id } = request;
    try {
      this.post({ type: 'reply', id, result: await this.handleRequest(request) });
    } catch (error) {
      this.post({ type: 'reply', id, error: errorMessage(error) });
    }
  }
}

/** The content security policy allows our one script and style sheet, and nothing else. */
function webviewHtml(webview: vscode.Webview, extensionUri: vscode.Uri): string {
  const nonce = randomUUID();
  const resourceUrl = (path: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(extensionUri, path)).toString();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src 'nonce-${nonce}'`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Keel</title>
    <link rel="stylesheet" nonce="${nonce}" href="${resourceUrl('media/chat.css')}">
  </head>
  <body><script nonce="${nonce}" src="${resourceUrl('dist/webview.js')}"></script></body>
</html>`;
}

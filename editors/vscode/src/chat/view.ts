import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import { messageOf } from '../server';
import type { Request, ToPage } from './messages';

export const VIEW = 'keel.chatView';

/** The sidebar's webview, which may not exist yet, and whose page may be loaded anew. */
export class ChatView implements vscode.WebviewViewProvider {
  /** Gives what the page asked for. */
  serve: (request: Request) => Promise<unknown> = () => Promise.resolve();

  private view: vscode.WebviewView | undefined;
  private loaded = false;
  private held: ToPage[] = [];
  private waiting = 0;

  constructor(private readonly root: vscode.Uri) {}

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    const localResourceRoots = ['dist', 'media'].map((each) =>
      vscode.Uri.joinPath(this.root, each),
    );
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots };
    view.webview.html = page(view.webview, this.root);
    view.webview.onDidReceiveMessage((request: Request) => this.reply(request));
    view.onDidDispose(() => {
      this.view = undefined;
      this.loaded = false;
    });
    this.badge(this.waiting);
  }

  /** For state, all of which a new page is sent again. */
  post(message: ToPage): void {
    void this.view?.webview.postMessage(message);
  }

  /** Shows the view with the cursor in its input, which takes the draft if there is one. */
  async focus(draft?: string): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.held.push(draft ? { type: 'draft', text: draft } : { type: 'focus' });
    if (this.loaded) this.onLoaded();
  }

  onLoaded(): void {
    this.loaded = true;
    for (const message of this.held.splice(0)) this.post(message);
  }

  /** Marks the view's icon with the number of open questions. */
  badge(waiting: number): void {
    this.waiting = waiting;
    if (this.view) this.view.badge = { value: waiting, tooltip: waiting ? 'Waiting for you' : '' };
  }

  private async reply(request: Request): Promise<void> {
    const { id } = request;
    try {
      this.post({ type: 'reply', id, result: await this.serve(request) });
    } catch (error) {
      this.post({ type: 'reply', id, error: messageOf(error) });
    }
  }
}

/** The policy allows one script and one style sheet: no image, frame, font or connection. */
function page(webview: vscode.Webview, root: vscode.Uri): string {
  const nonce = randomUUID();
  const address = (path: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(root, path)).toString();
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
    <link rel="stylesheet" nonce="${nonce}" href="${address('media/chat.css')}">
  </head>
  <body><script nonce="${nonce}" src="${address('dist/webview.js')}"></script></body>
</html>`;
}

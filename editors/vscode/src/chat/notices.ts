import * as vscode from 'vscode';
import type { Status } from '../protocol';
import type { ChatView } from './view';

/** Speaks for a chat that is hidden. It quotes no model, because a notice can run a link. */
export class Notices {
  private last: Status | undefined;

  constructor(private readonly view: ChatView) {}

  asked(): void {
    void this.tell('Keel is waiting for your answer.');
  }

  follow(status: Status): void {
    const { last } = this;
    this.last = status;
    const ran = last && last.state !== 'idle' && !last.outcome && last.session === status.session;
    if (!ran) return;
    if (status.outcome === 'done') void this.tell('Keel is done.');
    if (status.outcome === 'failed') void this.tell('Keel could not finish.');
  }

  private async tell(message: string): Promise<void> {
    if (this.view.visible) return;
    if (await vscode.window.showInformationMessage(message, 'Open Chat')) await this.view.focus();
  }
}

import type * as vscode from 'vscode';
import type { Answer, Asked } from '../protocol';
import type { Question } from './messages';

/** The server's open questions. They are kept here, so that they outlive the page. */
export class Questions {
  private readonly open = new Map<string, { question: Question; settle(answer?: Answer): void }>();

  constructor(private readonly changed: () => void) {}

  /** The oldest first. */
  get all(): Question[] {
    return [...this.open.values()].map((each) => each.question);
  }

  ask(asked: Asked, choices: string[], token: vscode.CancellationToken) {
    return new Promise<Answer | undefined>((resolve) => {
      if (token.isCancellationRequested) {
        resolve(undefined);
        return;
      }
      const settle = (answer?: Answer) => {
        withdrawal.dispose();
        this.open.delete(asked.id);
        this.changed();
        resolve(answer);
      };
      const withdrawal = token.onCancellationRequested(() => {
        settle();
      });
      this.open.set(asked.id, { question: { ...asked, choices }, settle });
      this.changed();
    });
  }

  answer(id: string, answer: Answer): void {
    this.open.get(id)?.settle(answer);
  }
}

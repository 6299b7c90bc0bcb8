import type * as vscode from 'vscode';
import type { QuestionAnswer, QuestionDetails } from '../protocol';

/**
 * The server's unanswered questions. The extension holds them so that they survive a webview
 * reload.
 */
export class PendingQuestions {
  private readonly byId = new Map<
    string,
    { question: QuestionDetails; finish(answer?: QuestionAnswer): void }
  >();

  constructor(private readonly onChange: () => void) {}

  /** Returns the questions, oldest first. */
  get all(): QuestionDetails[] {
    return [...this.byId.values()].map((entry) => entry.question);
  }

  /** Resolves with the user's answer, or with `undefined` if the server withdraws the question. */
  ask(info: QuestionDetails, token: vscode.CancellationToken) {
    return new Promise<QuestionAnswer | undefined>((resolve) => {
      if (token.isCancellationRequested) {
        resolve(undefined);
        return;
      }
      const finish = (answer?: QuestionAnswer) => {
        cancelListener.dispose();
        this.byId.delete(info.id);
        this.onChange();
        resolve(answer);
      };
      const cancelListener = token.onCancellationRequested(() => {
        finish();
      });
      this.byId.set(info.id, { question: info, finish });
      this.onChange();
    });
  }

  answer(id: string, answer: QuestionAnswer): void {
    this.byId.get(id)?.finish(answer);
  }
}

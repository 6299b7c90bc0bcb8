import type * as vscode from 'vscode';
import type { Answer, QuestionInfo } from '../protocol';

/**
 * The server's unanswered questions. The extension holds them so that they survive a webview
 * reload.
 */
export class PendingQuestions {
  private readonly byId = new Map<
    string,
    { question: QuestionInfo; finish(answer?: Answer): void }
  >();

  constructor(private readonly onChange: () => void) {}

  /** Returns the questions, oldest first. */
  get all(): QuestionInfo[] {
    return [...this.byId.values()].map((entry) => entry.question);
  }

  /** Resolves with the user's answer, or with `undefined` if the server withdraws the question. */
  ask(info: QuestionInfo, token: vscode.CancellationToken) {
    return new Promise<Answer | undefined>((resolve) => {
      if (token.isCancellationRequested) {
        resolve(undefined);
        return;
      }
      const finish = (answer?: Answer) => {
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

  answer(id: string, answer: Answer): void {
    this.byId.get(id)?.finish(answer);
  }
}

// The pending hunks, as the server last listed them.
import * as vscode from 'vscode';
import { setContext } from '../commands';
import type { ChangedFile, Hunk } from '../protocol';
import { type Server, unlessShown } from '../server';

const TYPING_MILLISECONDS = 150;

export class Hunks {
  files: ChangedFile[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private timer: NodeJS.Timeout | undefined;
  private asked = 0;

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Server,
  ) {
    context.subscriptions.push(
      server.onChanges(() => {
        this.refreshIn(0);
      }),
      server.onTrouble(() => {
        this.refreshIn(0);
      }),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        // The server announces a change only once it has waited for the file's errors.
        const mayBeKeels = document.uri.scheme === 'file' && server.isBusy;
        if (mayBeKeels || this.of(document.uri)) {
          this.refreshIn(TYPING_MILLISECONDS);
        }
      }),
      vscode.window.onDidChangeActiveTextEditor(() => {
        this.announce();
      }),
    );
  }

  of(uri: vscode.Uri | undefined): ChangedFile | undefined {
    return this.files.find((file) => vscode.Uri.parse(file.uri).toString() === uri?.toString());
  }

  async refresh(): Promise<ChangedFile[]> {
    const number = ++this.asked;
    const files = this.server.status ? await this.server.run<ChangedFile[]>('keel.changes') : [];
    if (number === this.asked) {
      this.files = files;
      this.announce();
    }
    return files;
  }

  private refreshIn(milliseconds: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void unlessShown(this.refresh()), milliseconds);
  }

  private announce(): void {
    setContext('hasHunks', this.files.length > 0);
    setContext('fileHasHunks', this.of(vscode.window.activeTextEditor?.document.uri) !== undefined);
    this.changed.fire();
  }
}

/** The lines on which a hunk stands. A deletion has the line after it, or else the last. */
export function linesOf(hunk: Hunk, document: vscode.TextDocument): vscode.Range {
  const first = hunk.line ?? 0;
  const last = first + Math.max((hunk.count ?? 0) - 1, 0);
  return document.validateRange(new vscode.Range(first, 0, last, Number.MAX_SAFE_INTEGER));
}

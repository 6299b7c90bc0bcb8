// Tracks the changes that the user has not kept or reverted yet, as the server last listed them.
import * as vscode from 'vscode';
import type { FileChanges, HunkInfo } from '../protocol';
import { ignoreReportedError, type Server } from '../server';
import { setContext } from '../utils';

const TYPING_DEBOUNCE_MS = 150;

export class PendingChanges {
  files: FileChanges[] = [];
  private readonly didChange = new vscode.EventEmitter<void>();
  readonly onChange = this.didChange.event;
  private timer: NodeJS.Timeout | undefined;
  private lastRequestId = 0;
  private hasListed = false;

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Server,
  ) {
    context.subscriptions.push(
      server.onChanges(() => {
        this.scheduleRefresh(0);
      }),
      // What is pending outlasts the server, so ask each one that starts.
      server.onStatus(() => {
        if (!this.hasListed) {
          this.scheduleRefresh(0);
        }
      }),
      server.onStartupError(() => {
        this.hasListed = false;
        this.scheduleRefresh(0);
      }),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        // Refresh early: the server announces its edit only after it has waited for diagnostics.
        const mayBeAgentEdit = document.uri.scheme === 'file' && server.isBusy;
        if (mayBeAgentEdit || this.forFile(document.uri)) {
          this.scheduleRefresh(TYPING_DEBOUNCE_MS);
        }
      }),
      vscode.window.onDidChangeActiveTextEditor(() => {
        this.notifyListeners();
      }),
    );
  }

  forFile(uri: vscode.Uri | undefined): FileChanges | undefined {
    return this.files.find((file) => vscode.Uri.parse(file.uri).toString() === uri?.toString());
  }

  async refresh(): Promise<FileChanges[]> {
    const requestId = ++this.lastRequestId;
    this.hasListed = this.server.status !== undefined;
    const files = this.hasListed ? await this.server.run('keel.changes') : [];
    if (requestId === this.lastRequestId) {
      this.files = files;
      this.notifyListeners();
    }
    return files;
  }

  private scheduleRefresh(delayMs: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void ignoreReportedError(this.refresh()), delayMs);
  }

  private notifyListeners(): void {
    setContext('hasHunks', this.files.length > 0);
    setContext(
      'fileHasHunks',
      this.forFile(vscode.window.activeTextEditor?.document.uri) !== undefined,
    );
    this.didChange.fire();
  }
}

/**
 * Returns the lines that a hunk covers. For a pure deletion this is the following line, or the last
 * line of the file.
 */
export function hunkRange(hunk: HunkInfo, document: vscode.TextDocument): vscode.Range {
  const first = hunk.line;
  const last = first + Math.max(hunk.count - 1, 0);
  return document.validateRange(new vscode.Range(first, 0, last, Number.MAX_SAFE_INTEGER));
}

// Small helpers around the VS Code API that the whole extension uses.
import * as vscode from 'vscode';
import { ignoreReportedError } from './server';

/** Registers each function as `keel.ui.NAME`. Commands without `ui` belong to the server. */
export function registerCommands(
  context: vscode.ExtensionContext,
  commands: Record<string, (...args: never[]) => unknown>,
): void {
  for (const [name, run] of Object.entries(commands)) {
    const handler = (...args: never[]) => ignoreReportedError(run(...args));
    context.subscriptions.push(vscode.commands.registerCommand(`keel.ui.${name}`, handler));
  }
}

/** Runs the extension's own command `keel.ui.NAME`. */
export async function runCommand(name: string, ...args: unknown[]): Promise<void> {
  await vscode.commands.executeCommand(`keel.ui.${name}`, ...args);
}

/** Sets `keel.NAME` for the `when` clauses of package.json. */
export function setContext(name: string, value: unknown): void {
  void vscode.commands.executeCommand('setContext', `keel.${name}`, value);
}

/** Makes text safe for a one-line label, where VS Code would render `$(name)` as an icon. */
export function escapeIcons(text: string): string {
  return text.replace(/\s+/g, ' ').replaceAll('$(', '\\$(');
}

/** Returns the active editor if it shows a file on disk. */
export function activeFileEditor(): vscode.TextEditor | undefined {
  const editor = vscode.window.activeTextEditor;
  return editor?.document.uri.scheme === 'file' ? editor : undefined;
}

/**
 * Waits until `condition` holds, checking it now and after each event. Returns false on timeout.
 */
export function waitForEvent<T>(
  event: vscode.Event<T>,
  condition: (value?: T) => boolean,
  timeoutMs: number,
): Promise<boolean> {
  return new Promise((resolve) => {
    const finish = (isMet: boolean) => {
      clearTimeout(timer);
      listener.dispose();
      resolve(isMet);
    };
    const timer = setTimeout(finish, Math.max(timeoutMs, 0), false);
    const listener = event((value) => {
      if (condition(value)) {
        finish(true);
      }
    });
    if (condition()) {
      finish(true);
    }
  });
}

import * as vscode from 'vscode';
import { unlessShown } from './server';

/** Registers each function as `keel.ui.NAME`. The names without `ui` are the server's. */
export function registerCommands(
  context: vscode.ExtensionContext,
  commands: Record<string, (...given: never[]) => unknown>,
): void {
  for (const [name, run] of Object.entries(commands)) {
    const handler = (...given: never[]) => unlessShown(run(...given));
    context.subscriptions.push(vscode.commands.registerCommand(`keel.ui.${name}`, handler));
  }
}

export async function runCommand(name: string, ...given: unknown[]): Promise<void> {
  await vscode.commands.executeCommand(`keel.ui.${name}`, ...given);
}

/** Sets `keel.NAME` for the `when` clauses of package.json. */
export function setContext(name: string, value: unknown): void {
  void vscode.commands.executeCommand('setContext', `keel.${name}`, value);
}

/** For a label. VS Code would draw `$(name)` as an icon. */
export function literal(text: string): string {
  return text.replace(/\s+/g, ' ').replaceAll('$(', '\\$(');
}

/** The active editor, if it shows one of the user's files. */
export function fileEditor(): vscode.TextEditor | undefined {
  const editor = vscode.window.activeTextEditor;
  return editor?.document.uri.scheme === 'file' ? editor : undefined;
}

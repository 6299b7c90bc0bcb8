// Tells Keel the errors that other extensions find in a file.
import * as vscode from 'vscode';
import type { Place } from '../protocol';
import { until } from './waiting';

/** Servers report in rounds: first the syntax, then the types. */
const QUIET_MILLISECONDS = 350;

interface Manifest {
  main?: string;
  activationEvents?: string[];
  contributes?: { languages?: { id: string }[] };
}

export async function errorsIn(asked: { uri: string; wait: number }): Promise<Place[]> {
  const uri = vscode.Uri.parse(asked.uri);
  const deadline = Date.now() + asked.wait;
  const isChecked = haveChecked(uri);
  // Without a wait, Keel wants what is known now, and has no time for a tab to open.
  if (asked.wait > 0 && (await isChecked)) {
    await settled(uri, deadline);
  }
  return vscode.languages
    .getDiagnostics(uri)
    .filter((each) => each.severity === vscode.DiagnosticSeverity.Error && each.source !== 'keel')
    .map((each) => ({ uri: asked.uri, line: each.range.start.line, text: each.message }));
}

/** Sets the file's language server to work, and says whether it has one. */
async function haveChecked(uri: vscode.Uri): Promise<boolean> {
  try {
    const isServed = hasServer(await vscode.workspace.openTextDocument(uri));
    if (isServed) {
      await openTab(uri);
    }
    return isServed;
  } catch {
    return false; // VS Code cannot open it: it is missing, binary or too large.
  }
}

/** VS Code does not say who checks a file, so this goes by the languages that extensions name. */
function hasServer({ languageId }: vscode.TextDocument): boolean {
  return vscode.extensions.all.some((extension) => {
    const { main, activationEvents, contributes } = extension.packageJSON as Manifest;
    const defines = contributes?.languages?.some(({ id }) => id === languageId);
    return main && (defines || activationEvents?.includes(`onLanguage:${languageId}`));
  });
}

/** TypeScript's server, for one, checks only files that have a tab. */
async function openTab(uri: vscode.Uri): Promise<void> {
  const hasTab = vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .some(({ input }) => input instanceof vscode.TabInputText && input.uri.fsPath === uri.fsPath);
  if (!hasTab) {
    const behind = { background: true, preserveFocus: true, preview: false };
    await vscode.commands.executeCommand('vscode.openWith', uri, 'default', behind);
  }
}

async function settled(uri: vscode.Uri, deadline: number): Promise<void> {
  const reported = (patience: number) =>
    until(
      vscode.languages.onDidChangeDiagnostics,
      (change) => change?.uris.some((each) => each.toString() === uri.toString()) ?? false,
      Math.min(patience, deadline - Date.now()),
    );
  let patience = Infinity;
  while (await reported(patience)) {
    patience = QUIET_MILLISECONDS;
  }
}

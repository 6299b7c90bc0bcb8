// Answers `keel/errors` with the errors that other extensions report for a file.
import * as vscode from 'vscode';
import type { CodeLocation, ErrorsParams } from '../protocol';
import { waitForEvent } from '../utils';

/** Language servers often report syntax errors first and type errors later, so wait for a pause. */
const QUIET_PERIOD_MS = 350;

interface ExtensionManifest {
  main?: string;
  activationEvents?: string[];
  contributes?: { languages?: { id: string }[] };
}

export async function getErrors(params: ErrorsParams): Promise<CodeLocation[]> {
  const uri = vscode.Uri.parse(params.uri);
  const deadline = Date.now() + params.wait;
  const hasChecker = startDiagnostics(uri);
  // When `wait` is 0 the server wants the current errors at once, so do not wait for the tab.
  if (params.wait > 0 && (await hasChecker)) {
    await waitForDiagnostics(uri, deadline);
  }
  return vscode.languages
    .getDiagnostics(uri)
    .filter(
      (diagnostic) =>
        diagnostic.severity === vscode.DiagnosticSeverity.Error && diagnostic.source !== 'keel',
    )
    .map((diagnostic) => ({
      uri: params.uri,
      line: diagnostic.range.start.line,
      text: diagnostic.message,
    }));
}

/** Opens the file so that its language server checks it. Returns false if it has none. */
async function startDiagnostics(uri: vscode.Uri): Promise<boolean> {
  try {
    const isSupported = hasLanguageExtension(await vscode.workspace.openTextDocument(uri));
    if (isSupported) {
      await openTab(uri);
    }
    return isSupported;
  } catch {
    return false; // VS Code cannot open it: it is missing, binary or too large.
  }
}

/** VS Code has no API for this, so guess from the languages that extensions declare. */
function hasLanguageExtension({ languageId }: vscode.TextDocument): boolean {
  return vscode.extensions.all.some((extension) => {
    const { main, activationEvents, contributes } = extension.packageJSON as ExtensionManifest;
    const definesLanguage = contributes?.languages?.some(({ id }) => id === languageId);
    return main && (definesLanguage || activationEvents?.includes(`onLanguage:${languageId}`));
  });
}

/** Some language servers, such as TypeScript's, check only files that have an open tab. */
async function openTab(uri: vscode.Uri): Promise<void> {
  const hasTab = vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .some(({ input }) => input instanceof vscode.TabInputText && input.uri.fsPath === uri.fsPath);
  if (!hasTab) {
    const options = { background: true, preserveFocus: true, preview: false };
    await vscode.commands.executeCommand('vscode.openWith', uri, 'default', options);
  }
}

/** Waits until the file's diagnostics have arrived and stopped changing, or until the deadline. */
async function waitForDiagnostics(uri: vscode.Uri, deadline: number): Promise<void> {
  const waitForUpdate = (timeout: number) =>
    waitForEvent(
      vscode.languages.onDidChangeDiagnostics,
      (change) => change?.uris.some((changed) => changed.toString() === uri.toString()) ?? false,
      Math.min(timeout, deadline - Date.now()),
    );
  let timeout = Infinity;
  while (await waitForUpdate(timeout)) {
    timeout = QUIET_PERIOD_MS;
  }
}

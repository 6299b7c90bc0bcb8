// Saves files without triggering format-on-save or other save actions.
import * as fs from 'node:fs/promises';
import { dirname } from 'node:path';
import * as vscode from 'vscode';

const SAVE_ACTION_SETTINGS = [
  'editor.formatOnSave',
  'editor.codeActionsOnSave',
  'files.insertFinalNewline',
  'files.trimFinalNewlines',
  'files.trimTrailingWhitespace',
];

export async function save(uri: vscode.Uri): Promise<null> {
  const document = await vscode.workspace.openTextDocument(uri);
  const { version } = document;
  if (hasSaveActions(document)) {
    await runWithActiveEditor(document, 'workbench.action.files.saveWithoutFormatting');
  } else {
    await document.save();
  }
  // If the version has changed, the document is dirty because the user typed after the save.
  if (document.isDirty && document.version === version) {
    throw new Error('VS Code did not write it');
  }
  return null;
}

/** Returns true if `save` does not need to switch tabs for this document. */
export function canSaveInBackground(document: vscode.TextDocument): boolean {
  return isActive(document) || !hasSaveActions(document);
}

/**
 * Activates the document's tab, runs the command and switches back. VS Code can save without
 * formatting only in the active editor.
 */
async function runWithActiveEditor(document: vscode.TextDocument, command: string): Promise<void> {
  if (isActive(document)) {
    await vscode.commands.executeCommand(command);
    return;
  }
  const previous = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  await vscode.window.showTextDocument(document, { preserveFocus: true, preview: false });
  await vscode.commands.executeCommand(command);
  if (previous instanceof vscode.TabInputText) {
    await vscode.window.showTextDocument(previous.uri, { preserveFocus: true });
  } else if (previous) {
    await vscode.commands.executeCommand('workbench.action.openPreviousRecentlyUsedEditorInGroup');
  }
}

function isActive(document: vscode.TextDocument): boolean {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  return input instanceof vscode.TabInputText && input.uri.toString() === document.uri.toString();
}

function hasSaveActions(document: vscode.TextDocument): boolean {
  const settings = vscode.workspace.getConfiguration(undefined, document);
  return SAVE_ACTION_SETTINGS.some((name) => {
    const value = settings.get<boolean | object | null>(name);
    return value && (value === true || Object.keys(value).length > 0);
  });
}

/** Creates a file that must not exist yet. If the write fails, no partial file is left. */
export async function createFile(path: string, text: string): Promise<void> {
  await fs.mkdir(dirname(path), { recursive: true });
  await fs.writeFile(path, '', { flag: 'wx' });
  try {
    await replaceFile(path, text);
  } catch (error) {
    await fs.rm(path);
    throw error;
  }
}

/**
 * Overwrites a file in place, as VS Code's own save does, and restores its contents on failure.
 * Renaming a new file over it would lose its group, hard links and ACL, which Node cannot copy.
 */
export async function replaceFile(path: string, data: string | Uint8Array): Promise<void> {
  const before = await fs.readFile(path);
  const { mode } = await fs.stat(path);
  try {
    await overwrite(path, Buffer.from(data));
  } catch (error) {
    await overwrite(path, before).catch(() => undefined);
    throw error;
  }
  if ((await fs.stat(path)).mode !== mode) {
    await fs.chmod(path, mode); // A write clears the setuid and setgid bits.
  }
}

/**
 * Truncates after writing, so the file is never empty and a full disk can still hold the old text.
 */
async function overwrite(path: string, data: Uint8Array): Promise<void> {
  await fs.writeFile(path, data, { flag: 'r+', flush: true });
  await fs.truncate(path, data.length);
}

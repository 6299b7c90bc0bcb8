// Saves without formatting, which VS Code offers for the active editor alone.
import * as vscode from 'vscode';

const CHANGES_ON_SAVE = [
  'editor.formatOnSave',
  'editor.codeActionsOnSave',
  'files.insertFinalNewline',
  'files.trimFinalNewlines',
  'files.trimTrailingWhitespace',
];

export async function save(uri: vscode.Uri): Promise<null> {
  const document = await vscode.workspace.openTextDocument(uri);
  const { version } = document;
  if (changesOnSave(document)) {
    await whileActive(document, 'workbench.action.files.saveWithoutFormatting');
  } else {
    await document.save();
  }
  // With a new version, it is typing that has made it dirty again.
  if (document.isDirty && document.version === version) {
    throw new Error('VS Code did not write it');
  }
  return null;
}

/** Whether `save` can do without bringing the file to the front. */
export function savesInPlace(document: vscode.TextDocument): boolean {
  return isActive(document) || !changesOnSave(document);
}

async function whileActive(document: vscode.TextDocument, command: string): Promise<void> {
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

function changesOnSave(document: vscode.TextDocument): boolean {
  const settings = vscode.workspace.getConfiguration(undefined, document);
  return CHANGES_ON_SAVE.some((name) => {
    const value = settings.get<boolean | object | null>(name);
    return value && (value === true || Object.keys(value).length > 0);
  });
}

// Applies the server's edits. Each edit carries hashes of the text before and after it, so an edit
// that is based on outdated text is rejected instead of corrupting the file.
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import * as vscode from 'vscode';
import {
  type ApplyWorkspaceEditResult,
  type Range,
  TextDocumentEdit,
  type TextEdit,
} from 'vscode-languageclient/node';
import type { EditGuard } from '../protocol';
import { errorMessage, escapeLinks } from '../server';
import { waitForEvent } from '../utils';
import { canSaveInBackground, createFile, replaceFile, save } from './save';

const RELOAD_TIMEOUT_MS = 3000;

export interface CheckedEdit {
  edit: { documentChanges: object[] };
  keel: EditGuard;
}

const didApplyEdit = new vscode.EventEmitter<vscode.Uri>();
/** Fires with the file after one of the server's edits has been applied to it. */
export const onDidApplyEdit = didApplyEdit.event;

export async function applyEdit({ edit, keel }: CheckedEdit): Promise<ApplyWorkspaceEditResult> {
  const change = edit.documentChanges.at(-1);
  try {
    if (!TextDocumentEdit.is(change)) {
      throw new Error('the edit contains no text changes');
    }
    const uri = vscode.Uri.parse(change.textDocument.uri);
    const edits = change.edits as TextEdit[];
    await (keel.before ? editDocument(uri, edits, keel) : createDocument(uri, edits));
    didApplyEdit.fire(uri);
    return { applied: true };
  } catch (error) {
    return { applied: false, failureReason: errorMessage(error) };
  }
}

export function toVsCodeRange({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

/** Converts to a plain object, because `vscode.Range` serializes to JSON as an array. */
export function toProtocolRange({ start, end }: vscode.Range): Range {
  const plain = ({ line, character }: vscode.Position) => ({ line, character });
  return { start: plain(start), end: plain(end) };
}

/** Writes directly to disk. VS Code would apply its default line endings and format on save. */
async function createDocument(uri: vscode.Uri, edits: TextEdit[]): Promise<void> {
  await createFile(uri.fsPath, edits.map((edit) => edit.newText).join(''));
}

/** Applies the edits. If this throws, the document is unchanged. */
async function editDocument(uri: vscode.Uri, edits: TextEdit[], checks: EditGuard) {
  const document = await vscode.workspace.openTextDocument(uri);
  if (hashText(document.getText()) !== checks.before) {
    throw new Error('the buffer holds other text; read it again');
  }
  const text = textAfterEdits(document, edits);
  if (hashText(text) !== checks.after) {
    throw new Error('the buffer cannot hold that text');
  }
  if (checks.save && !document.isDirty && !canSaveInBackground(document)) {
    await writeToDisk(document, text);
    return;
  }
  const edit = new vscode.WorkspaceEdit();
  for (const { range, newText } of edits) {
    edit.replace(uri, toVsCodeRange(range), newText);
  }
  // VS Code rejects the edit if the user has typed since the check above.
  if (!(await vscode.workspace.applyEdit(edit))) {
    throw new Error('the buffer is read-only or has just changed; read it again');
  }
  if (checks.save) {
    await save(uri).catch((error: unknown) => {
      const name = vscode.workspace.asRelativePath(uri);
      const message = `Keel cannot save its edit of ${name}: ${errorMessage(error)}`;
      void vscode.window.showWarningMessage(escapeLinks(message));
    });
  }
}

/**
 * Edits a document with no unsaved changes by writing its file, which avoids format-on-save. VS
 * Code then reloads the document as a single undo step.
 */
async function writeToDisk(document: vscode.TextDocument, text: string): Promise<void> {
  const { uri, encoding, version } = document;
  const bytes = await vscode.workspace.encode(text, { encoding });
  if ((await vscode.workspace.decode(bytes, { encoding })) !== text) {
    throw new Error(`the file's encoding, ${encoding}, cannot hold that text`);
  }
  const saved = await vscode.workspace.decode(await readFile(uri.fsPath), { encoding });
  if (document.version !== version || hashText(saved) !== hashText(document.getText())) {
    throw new Error('the file has just changed; read it again');
  }
  await replaceFile(uri.fsPath, bytes);
  const hasReloaded = () => document.version !== version;
  await waitForEvent(vscode.workspace.onDidChangeTextDocument, hasReloaded, RELOAD_TIMEOUT_MS);
}

function textAfterEdits(document: vscode.TextDocument, edits: TextEdit[]): string {
  const text = document.getText();
  let result = '';
  let offset = 0;
  for (const { range, newText } of edits) {
    const { start, end } = toVsCodeRange(range);
    result += text.slice(offset, document.offsetAt(start)) + newText;
    offset = document.offsetAt(end);
  }
  return result + text.slice(offset);
}

/** Must match the server's hash, which ignores line ending style, a BOM and the final newline. */
function hashText(text: string): string {
  const plain = text.replaceAll('\r\n', '\n').replace(/^\uFEFF|\n$/g, '');
  return createHash('sha256').update(plain).digest('hex').slice(0, 32);
}

// Checks, applies and saves one of Keel's edits in a single step, and says truly what happened.
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import * as vscode from 'vscode';
import {
  type ApplyWorkspaceEditResult,
  type Range,
  TextDocumentEdit,
  type TextEdit,
} from 'vscode-languageclient/node';
import { inert, messageOf } from '../server';
import { createFile, replaceFile } from './disk';
import { savesInPlace, save } from './saving';
import { until } from './waiting';

const RELOAD_MILLISECONDS = 3000;

export interface GuardedEdit {
  edit: { documentChanges: object[] };
  keel: { before?: string; after: string; save: boolean };
}

export async function applyEdit({ edit, keel }: GuardedEdit): Promise<ApplyWorkspaceEditResult> {
  const change = edit.documentChanges.at(-1);
  try {
    if (!TextDocumentEdit.is(change)) {
      throw new Error('the edit holds no text');
    }
    const uri = vscode.Uri.parse(change.textDocument.uri);
    const edits = change.edits as TextEdit[];
    await (keel.before ? modify(uri, edits, keel) : create(uri, edits));
    return { applied: true };
  } catch (error) {
    return { applied: false, failureReason: messageOf(error) };
  }
}

export function rangeOf({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

/** A `vscode.Range` would turn itself into a list in JSON. */
export function plainRange({ start, end }: vscode.Range): Range {
  const plain = ({ line, character }: vscode.Position) => ({ line, character });
  return { start: plain(start), end: plain(end) };
}

/** VS Code's own `create` would give the file its default line ends, and format it on saving. */
async function create(uri: vscode.Uri, edits: TextEdit[]): Promise<void> {
  await createFile(uri.fsPath, edits.map((edit) => edit.newText).join(''));
}

/** Throws only while the text is as it was. */
async function modify(uri: vscode.Uri, edits: TextEdit[], guard: GuardedEdit['keel']) {
  const document = await vscode.workspace.openTextDocument(uri);
  if (digest(document.getText()) !== guard.before) {
    throw new Error('the buffer holds other text; read it again');
  }
  const text = edited(document, edits);
  if (digest(text) !== guard.after) {
    throw new Error('the buffer cannot hold that text');
  }
  if (guard.save && !document.isDirty && !savesInPlace(document)) {
    await writeBehind(document, text);
    return;
  }
  const edit = new vscode.WorkspaceEdit();
  for (const { range, newText } of edits) {
    edit.replace(uri, rangeOf(range), newText);
  }
  // VS Code refuses it if a keystroke has got in since the check.
  if (!(await vscode.workspace.applyEdit(edit))) {
    throw new Error('the buffer is read-only or has just changed; read it again');
  }
  if (guard.save) {
    await save(uri).catch((error: unknown) => {
      const name = vscode.workspace.asRelativePath(uri);
      const message = `Keel cannot save its edit of ${name}: ${messageOf(error)}`;
      void vscode.window.showWarningMessage(inert(message));
    });
  }
}

/** Changes the file under a buffer without unsaved work. VS Code reloads it as one undo step. */
async function writeBehind(document: vscode.TextDocument, text: string): Promise<void> {
  const { uri, encoding, version } = document;
  const bytes = await vscode.workspace.encode(text, { encoding });
  if ((await vscode.workspace.decode(bytes, { encoding })) !== text) {
    throw new Error(`the file's encoding, ${encoding}, cannot hold that text`);
  }
  const saved = await vscode.workspace.decode(await readFile(uri.fsPath), { encoding });
  if (document.version !== version || digest(saved) !== digest(document.getText())) {
    throw new Error('the file has just changed; read it again');
  }
  await replaceFile(uri.fsPath, bytes);
  const hasReloaded = () => document.version !== version;
  await until(vscode.workspace.onDidChangeTextDocument, hasReloaded, RELOAD_MILLISECONDS);
}

function edited(document: vscode.TextDocument, edits: TextEdit[]): string {
  const text = document.getText();
  let result = '';
  let offset = 0;
  for (const { range, newText } of edits) {
    const { start, end } = rangeOf(range);
    result += text.slice(offset, document.offsetAt(start)) + newText;
    offset = document.offsetAt(end);
  }
  return result + text.slice(offset);
}

function digest(text: string): string {
  const plain = text.replaceAll('\r\n', '\n').replace(/^\uFEFF|\n$/g, '');
  return createHash('sha256').update(plain).digest('hex').slice(0, 32);
}

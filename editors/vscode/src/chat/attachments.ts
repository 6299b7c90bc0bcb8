import { basename } from 'node:path';
import * as vscode from 'vscode';
import { plainRange } from '../editor/edits';
import { fileEditor } from '../commands';
import { type Chip, type Image, IMAGE_MEGABYTES } from './messages';

type Attachment =
  | { kind: 'selection'; document: vscode.TextDocument; start: number; end: number }
  | { kind: 'diagnostics'; document: vscode.TextDocument; diagnostics: vscode.Diagnostic[] }
  | { kind: 'gitDiff' }
  | { kind: 'image'; image: Image };

// It names no file, because a notice can run a link in a name.
const REPLACED =
  'That replaced an attachment: a prompt takes one selection, and is about one file. Name others with @.';

/** What goes with the next prompt. */
export class Attachments {
  private readonly held = new Map<number, Attachment>();
  /** Those of prompts that the server has not yet taken. */
  private readonly sending = new Set<number>();
  private count = 0;

  constructor(private readonly changed: () => void) {}

  get chips(): Chip[] {
    return this.unsent.map(([id, each]) => ({ id, kind: each.kind, label: label(each) }));
  }

  /** With nothing selected, it is the cursor's line. */
  addSelection(): void {
    const { document, selection } = openFile();
    const range = selection.isEmpty ? document.lineAt(selection.active).range : selection;
    const [start, end] = [document.offsetAt(range.start), document.offsetAt(range.end)];
    this.add({ kind: 'selection', document, start, end });
  }

  addDiagnostics(): void {
    const { document } = openFile();
    const diagnostics = vscode.languages
      .getDiagnostics(document.uri)
      .filter((each) => each.severity <= vscode.DiagnosticSeverity.Warning);
    if (!diagnostics.length) throw new Error('This file has no errors or warnings to attach.');
    this.add({ kind: 'diagnostics', document, diagnostics });
  }

  addGitDiff(): void {
    this.add({ kind: 'gitDiff' });
  }

  addImage({ name, data }: Image): void {
    this.add({ kind: 'image', image: { name, data } });
  }

  async pickImages(): Promise<void> {
    const filters = { Images: ['png', 'jpg', 'jpeg', 'gif', 'webp'] };
    const options = { title: 'Add Image to Chat', canSelectMany: true, filters };
    for (const uri of (await vscode.window.showOpenDialog(options)) ?? []) {
      if ((await vscode.workspace.fs.stat(uri)).size > IMAGE_MEGABYTES * 1e6) {
        throw new Error(`An image can have up to ${IMAGE_MEGABYTES} MB. Choose a smaller one.`);
      }
      const data = Buffer.from(await vscode.workspace.fs.readFile(uri)).toString('base64');
      this.addImage({ name: basename(uri.path), data });
    }
  }

  remove(id: number): void {
    this.held.delete(id);
    this.changed();
  }

  /** Keeps a selection on its text while the file is edited. */
  follow({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    for (const each of this.held.values()) {
      if (each.kind !== 'selection' || each.document !== document) continue;
      for (const { rangeOffset: from, rangeLength, text } of contentChanges) {
        if (from >= each.end) continue;
        const [to, growth] = [from + rangeLength, text.length - rangeLength];
        each.start = to <= each.start ? each.start + growth : Math.min(each.start, from);
        each.end = Math.max(each.end, to) + growth;
      }
      this.changed();
    }
  }

  /** Gives them to `send` as fields of `keel.prompt`. If that fails, they come back. */
  async spend(send: (fields: object) => Promise<unknown>): Promise<void> {
    const taken = this.unsent;
    for (const [id] of taken) this.sending.add(id);
    this.changed();
    try {
      await send(fields(taken.map(([, each]) => each)));
      for (const [id] of taken) this.held.delete(id);
    } finally {
      for (const [id] of taken) this.sending.delete(id);
      this.changed();
    }
  }

  private get unsent(): [number, Attachment][] {
    return [...this.held].filter(([id]) => !this.sending.has(id));
  }

  /** A prompt takes one of each kind but images, and is about one file. */
  private add(added: Attachment): void {
    for (const [id, old] of this.unsent) {
      const elsewhere = 'document' in old && 'document' in added && old.document !== added.document;
      if (!elsewhere && (old.kind !== added.kind || old.kind === 'image')) continue;
      this.held.delete(id);
      if (elsewhere || (old.kind === 'selection' && label(old) !== label(added))) {
        void vscode.window.showWarningMessage(REPLACED);
      }
    }
    this.held.set(++this.count, added);
    this.changed();
  }
}

function openFile(): vscode.TextEditor {
  const editor = fileEditor();
  if (!editor) throw new Error('Open a file of the project first.');
  return editor;
}

function fields(attachments: Attachment[]): object {
  const all: Record<string, unknown> = { uri: fileEditor()?.document.uri.toString() };
  for (const each of attachments) {
    if ('document' in each) all.uri = each.document.uri.toString();
    if (each.kind === 'gitDiff') all.gitDiff = true;
    if (each.kind === 'selection') {
      const { document, start, end } = each;
      all.range = plainRange(
        new vscode.Range(document.positionAt(start), document.positionAt(end)),
      );
    }
    if (each.kind === 'diagnostics') {
      all.diagnostics = each.diagnostics.map(({ range, message, source }) => ({
        range: plainRange(range),
        message,
        source,
      }));
    }
  }
  return { ...all, images: attachments.flatMap((each) => ('image' in each ? each.image : [])) };
}

function label(attachment: Attachment): string {
  switch (attachment.kind) {
    case 'selection': {
      const { document, start, end } = attachment;
      const first = document.positionAt(start).line + 1;
      const last = document.positionAt(Math.max(start, end - 1)).line + 1;
      return `${basename(document.fileName)}:${first}${last > first ? `-${last}` : ''}`;
    }
    case 'diagnostics': {
      const count = attachment.diagnostics.length;
      const name = basename(attachment.document.fileName);
      return `${count} ${count === 1 ? 'problem' : 'problems'} in ${name}`;
    }
    case 'gitDiff':
      return 'Uncommitted changes';
    case 'image':
      return attachment.image.name;
  }
}

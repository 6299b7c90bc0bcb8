// The selection, diagnostics, git diff and images that go with the next prompt.
import { basename } from 'node:path';
import * as vscode from 'vscode';
import { toProtocolRange } from '../editor/edits';
import { activeFileEditor } from '../utils';
import { type Chip, type Image, MAX_IMAGE_MEGABYTES } from './messages';

type Attachment =
  | { kind: 'selection'; document: vscode.TextDocument; start: number; end: number }
  | { kind: 'diagnostics'; document: vscode.TextDocument; diagnostics: vscode.Diagnostic[] }
  | { kind: 'gitDiff' }
  | { kind: 'image'; image: Image };

// The message leaves out the file name, because a notification would render a link in the name.
const REPLACED_WARNING =
  'The new attachment replaced an earlier one: a prompt can have one selection, from one file. Use @ to mention other files.';

export class Attachments {
  private readonly attachments = new Map<number, Attachment>();
  /** Attachments of prompts that the server has not accepted yet. They are hidden meanwhile. */
  private readonly inFlightIds = new Set<number>();
  private lastId = 0;

  constructor(private readonly onChange: () => void) {}

  get chips(): Chip[] {
    return this.pending.map(([id, attachment]) => ({
      id,
      kind: attachment.kind,
      label: chipLabel(attachment),
    }));
  }

  /** Attaches the selection, or the cursor's line if nothing is selected. */
  addSelection(): void {
    const { document, selection } = requireFileEditor();
    const range = selection.isEmpty ? document.lineAt(selection.active).range : selection;
    const [start, end] = [document.offsetAt(range.start), document.offsetAt(range.end)];
    this.add({ kind: 'selection', document, start, end });
  }

  addDiagnostics(): void {
    const { document } = requireFileEditor();
    const diagnostics = vscode.languages
      .getDiagnostics(document.uri)
      .filter((diagnostic) => diagnostic.severity <= vscode.DiagnosticSeverity.Warning);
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
      if ((await vscode.workspace.fs.stat(uri)).size > MAX_IMAGE_MEGABYTES * 1e6) {
        throw new Error(`Images are limited to ${MAX_IMAGE_MEGABYTES} MB. Choose a smaller one.`);
      }
      const data = Buffer.from(await vscode.workspace.fs.readFile(uri)).toString('base64');
      this.addImage({ name: basename(uri.path), data });
    }
  }

  remove(id: number): void {
    this.attachments.delete(id);
    this.onChange();
  }

  /** Moves an attached selection so that it covers the same text after the file is edited. */
  trackEdit({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    for (const attachment of this.attachments.values()) {
      if (attachment.kind !== 'selection' || attachment.document !== document) continue;
      for (const { rangeOffset: from, rangeLength, text } of contentChanges) {
        if (from >= attachment.end) continue;
        const [to, lengthChange] = [from + rangeLength, text.length - rangeLength];
        attachment.start =
          to <= attachment.start
            ? attachment.start + lengthChange
            : Math.min(attachment.start, from);
        attachment.end = Math.max(attachment.end, to) + lengthChange;
      }
      this.onChange();
    }
  }

  /** Calls `send` with the attachments as `keel.prompt` fields. They stay attached if it fails. */
  async sendWith(send: (fields: object) => Promise<unknown>): Promise<void> {
    const batch = this.pending;
    for (const [id] of batch) this.inFlightIds.add(id);
    this.onChange();
    try {
      await send(promptFields(batch.map(([, attachment]) => attachment)));
      for (const [id] of batch) this.attachments.delete(id);
    } finally {
      for (const [id] of batch) this.inFlightIds.delete(id);
      this.onChange();
    }
  }

  private get pending(): [number, Attachment][] {
    return [...this.attachments].filter(([id]) => !this.inFlightIds.has(id));
  }

  /**
   * Adds an attachment and drops those that conflict with it. A prompt can have many images, but
   * only one attachment of each other kind, and all must come from the same file.
   */
  private add(added: Attachment): void {
    for (const [id, old] of this.pending) {
      const isOtherFile =
        'document' in old && 'document' in added && old.document !== added.document;
      if (!isOtherFile && (old.kind !== added.kind || old.kind === 'image')) continue;
      this.attachments.delete(id);
      if (isOtherFile || (old.kind === 'selection' && chipLabel(old) !== chipLabel(added))) {
        void vscode.window.showWarningMessage(REPLACED_WARNING);
      }
    }
    this.attachments.set(++this.lastId, added);
    this.onChange();
  }
}

function requireFileEditor(): vscode.TextEditor {
  const editor = activeFileEditor();
  if (!editor) throw new Error('Open a project file first.');
  return editor;
}

function promptFields(attachments: Attachment[]): object {
  const fields: Record<string, unknown> = { uri: activeFileEditor()?.document.uri.toString() };
  for (const attachment of attachments) {
    if ('document' in attachment) fields.uri = attachment.document.uri.toString();
    if (attachment.kind === 'gitDiff') fields.gitDiff = true;
    if (attachment.kind === 'selection') {
      const { document, start, end } = attachment;
      fields.range = toProtocolRange(
        new vscode.Range(document.positionAt(start), document.positionAt(end)),
      );
    }
    if (attachment.kind === 'diagnostics') {
      fields.diagnostics = attachment.diagnostics.map(({ range, message, source }) => ({
        range: toProtocolRange(range),
        message,
        source,
      }));
    }
  }
  return {
    ...fields,
    images: attachments.flatMap((attachment) => ('image' in attachment ? attachment.image : [])),
  };
}

function chipLabel(attachment: Attachment): string {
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

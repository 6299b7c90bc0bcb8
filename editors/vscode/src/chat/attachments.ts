// The selection, diagnostics, git diff and images that go with the next prompt.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { toProtocolRange } from '../editor/edits';
import type { PastedImage, PromptParams } from '../protocol';
import { errorMessage, escapeLinks } from '../server';
import { activeFileEditor } from '../utils';
import { type Chip, MAX_IMAGE_MEGABYTES } from './messages';

type PromptFields = Omit<PromptParams, 'text'>;

type Attachment =
  | { kind: 'selection'; document: vscode.TextDocument; start: number; end: number }
  | { kind: 'diagnostics'; document: vscode.TextDocument; diagnostics: vscode.Diagnostic[] }
  | { kind: 'gitDiff' }
  | { kind: 'image'; image: PastedImage };

// The message leaves out the file name, because a notification would render a link in the name.
const REPLACED_WARNING =
  'The new attachment replaced an earlier one: a prompt can have one selection, from one file. Use @ to mention other files.';

export class Attachments {
  private readonly attachments = new Map<number, Attachment>();
  /** Attachments of prompts that the server has not accepted yet. They are hidden meanwhile. */
  private readonly inFlightIds = new Set<number>();
  private lastId = 0;

  constructor(
    private readonly savedImages: SavedImages,
    private readonly onChange: () => void,
  ) {
    for (const image of savedImages.load())
      this.attachments.set(++this.lastId, { kind: 'image', image });
  }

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

  addImage({ name, data }: PastedImage): void {
    const attached = imagesOf(this.pending.map(([, attachment]) => attachment));
    if (attached.some((image) => image.name === name && image.data === data)) return;
    this.add({ kind: 'image', image: { name, data } });
    this.saveImages();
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
    this.saveImages();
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
  async sendWith(send: (fields: PromptFields) => Promise<unknown>): Promise<void> {
    const batch = this.pending;
    for (const [id] of batch) this.inFlightIds.add(id);
    this.onChange();
    try {
      await send(promptFields(batch.map(([, attachment]) => attachment)));
      for (const [id] of batch) this.attachments.delete(id);
      this.saveImages();
    } finally {
      for (const [id] of batch) this.inFlightIds.delete(id);
      this.onChange();
    }
  }

  private saveImages(): void {
    this.savedImages.save(imagesOf([...this.attachments.values()]));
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
        warn(REPLACED_WARNING);
      }
    }
    this.attachments.set(++this.lastId, added);
    this.onChange();
  }
}

/**
 * Keeps the draft's images across a reload, in one private file for each workspace. They are too
 * large for VS Code's workspace state.
 */
export class SavedImages {
  private readonly path: string;

  constructor(context: vscode.ExtensionContext) {
    const { workspaceFile, workspaceFolders } = vscode.workspace;
    const workspace = (workspaceFile ?? workspaceFolders?.[0]?.uri)?.toString() ?? '';
    const name = createHash('sha256').update(workspace).digest('hex');
    this.path = join(context.globalStorageUri.fsPath, 'draft-images', `${name}.json`);
  }

  load(): PastedImage[] {
    try {
      return existsSync(this.path)
        ? (JSON.parse(readFileSync(this.path, 'utf8')) as PastedImage[])
        : [];
    } catch (error) {
      warn(`Keel could not restore your draft's images: ${errorMessage(error)}`);
      return [];
    }
  }

  save(images: PastedImage[]): void {
    try {
      if (images.length === 0) {
        rmSync(this.path, { force: true });
        return;
      }
      mkdirSync(dirname(this.path), { recursive: true });
      writeFileSync(this.path, JSON.stringify(images), { mode: 0o600 });
    } catch (error) {
      warn(`Keel could not save your draft's images: ${errorMessage(error)}`);
    }
  }
}

function warn(message: string): void {
  void vscode.window.showWarningMessage(escapeLinks(message));
}

function imagesOf(attachments: Attachment[]): PastedImage[] {
  return attachments.flatMap((attachment) => (attachment.kind === 'image' ? attachment.image : []));
}

function requireFileEditor(): vscode.TextEditor {
  const editor = activeFileEditor();
  if (!editor) throw new Error('Open a project file first.');
  return editor;
}

function promptFields(attachments: Attachment[]): PromptFields {
  const fields: PromptFields = { uri: activeFileEditor()?.document.uri.toString() };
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
    images: imagesOf(attachments),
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

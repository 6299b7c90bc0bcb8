// Commands that diff, navigate, keep and revert the agent's pending changes.
import * as vscode from 'vscode';
import type { FileChanges } from '../protocol';
import type { Server } from '../server';
import { activeFileEditor, escapeIcons, registerCommands, setContext } from '../utils';
import { hunkRange, type PendingChanges } from './pendingChanges';

const ORIGINAL_SCHEME = 'keel-before';
/** Shows a line about a file in place of contents that an editor cannot open. */
const SUMMARY_SCHEME = 'keel-summary';
const REVIEW_TITLE = "Keel's changes";

export function registerReview(
  context: vscode.ExtensionContext,
  server: Server,
  changes: PendingChanges,
): void {
  const hunkCommand = (command: 'keel.keep' | 'keel.revert') => async () => {
    const editor = activeFileEditor();
    if (editor) {
      const uri = editor.document.uri.toString();
      await server.run(command, { uri, line: editor.selection.active.line });
    }
  };
  const fileCommand = (command: 'keel.keep' | 'keel.revert') => async (argument?: unknown) => {
    const uri = targetUri(argument);
    if (uri) {
      await server.run(command, { uri: uri.toString() });
    }
  };
  registerOriginalTextProvider(context, server, changes);
  context.subscriptions.push(
    vscode.workspace.registerTextDocumentContentProvider(SUMMARY_SCHEME, {
      provideTextDocumentContent: ({ query }) => query,
    }),
    vscode.window.tabGroups.onDidChangeTabs(() => {
      setContext(
        'inReview',
        vscode.window.tabGroups.all.some(({ activeTab }) => activeTab && isReview(activeTab)),
      );
    }),
  );
  registerCommands(context, {
    review: async () => openReview(await changes.refresh()),
    diff: async (argument?: unknown) => {
      await changes.refresh();
      await showDiff(changes.forFile(targetUri(argument)));
    },
    reviewFile: async () => pickFile(server, await changes.refresh()),
    nextHunk: async () => goToHunk(await changes.refresh(), 1),
    previousHunk: async () => goToHunk(await changes.refresh(), -1),
    keepHunk: hunkCommand('keel.keep'),
    revertHunk: hunkCommand('keel.revert'),
    keepFile: fileCommand('keel.keep'),
    revertFile: fileCommand('keel.revert'),
    keepAll: async () => {
      await server.run('keel.keep', { all: true });
      await closeReview();
    },
    revertAll: async () => {
      const detail = (await changes.refresh()).map((file) => file.name).join('\n');
      const question = 'Revert every change that you have not kept?';
      if (!detail) {
        showNothingToReview();
      } else if (
        await vscode.window.showWarningMessage(question, { modal: true, detail }, 'Revert')
      ) {
        await server.run('keel.revert', { all: true });
        await closeReview();
      }
    },
  });
}

/** Returns the file that an editor title button passed as its argument, or else the active file. */
function targetUri(argument: unknown): vscode.Uri | undefined {
  return argument instanceof vscode.Uri ? argument : activeFileEditor()?.document.uri;
}

async function openReview(files: FileChanges[]): Promise<void> {
  if (files.length === 0) {
    showNothingToReview();
    return;
  }
  const resources = files.map((file) => [vscode.Uri.parse(file.uri), ...diffSides(file)]);
  await closeReview();
  await vscode.commands.executeCommand('vscode.changes', REVIEW_TITLE, resources);
}

/** Returns the file before and now. A side is undefined where there is no file. */
function diffSides(file: FileChanges): [vscode.Uri | undefined, vscode.Uri | undefined] {
  const hasLines = file.added > 0 || file.removed > 0;
  if (file.opaque || (!hasLines && !file.movedFrom)) {
    const summary = summaryUri(file, describe(file));
    if (file.kind === 'deleted') return [summary, undefined];
    return [file.kind === 'created' ? undefined : summaryUri(file, ''), summary];
  }
  return [
    file.kind === 'created' ? undefined : originalUri(file),
    file.kind === 'deleted' ? undefined : vscode.Uri.parse(file.uri),
  ];
}

function summaryUri({ uri }: FileChanges, text: string): vscode.Uri {
  return vscode.Uri.from({ scheme: SUMMARY_SCHEME, path: vscode.Uri.parse(uri).path, query: text });
}

function describe({ kind, hunks }: FileChanges): string {
  return [kind, ...hunks.flatMap((hunk) => hunk.note ?? [])].join(', ');
}

/** Reaches the entries that have no editor of their own, such as a deleted file or a folder. */
async function pickFile(server: Server, files: FileChanges[]): Promise<void> {
  if (files.length === 0) {
    showNothingToReview();
    return;
  }
  const items = files.map((file) => ({
    label: escapeIcons(file.name),
    description: escapeIcons(describe(file)),
    file,
  }));
  const file = (await vscode.window.showQuickPick(items, { title: REVIEW_TITLE }))?.file;
  if (!file) {
    return;
  }
  const actions = ['Compare', 'Keep', 'Revert'];
  const action = await vscode.window.showQuickPick(actions, { title: file.name });
  if (action === 'Compare') {
    await showDiff(file);
  } else if (action) {
    await server.run(action === 'Keep' ? 'keel.keep' : 'keel.revert', { uri: file.uri });
    await closeReview(); // Its list of files is fixed, and is now out of date.
  }
}

function isReview(tab: vscode.Tab): boolean {
  return tab.label.startsWith(REVIEW_TITLE);
}

async function closeReview(): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const reviews = tabs.filter((tab) => isReview(tab) && !tab.isDirty);
  await vscode.window.tabGroups.close(reviews, true);
}

async function showDiff(file: FileChanges | undefined): Promise<void> {
  if (!file) {
    showNothingToReview();
    return;
  }
  const sides = diffSides(file).map((side) => side ?? summaryUri(file, ''));
  await vscode.commands.executeCommand('vscode.diff', ...sides, `${file.name} (before ↔ now)`);
}

/** Moves to the next or previous hunk across the text files that exist, and wraps around. */
async function goToHunk(files: FileChanges[], direction: 1 | -1): Promise<void> {
  const targets = files
    .filter((file) => file.kind !== 'deleted' && !file.opaque)
    .flatMap(({ uri, hunks = [] }) => hunks.map((hunk) => ({ uri: vscode.Uri.parse(uri), hunk })));
  if (direction < 0) {
    targets.reverse();
  }
  const editor = activeFileEditor();
  const inActiveFile = targets.filter(
    ({ uri }) => uri.toString() === editor?.document.uri.toString(),
  );
  const nextInFile =
    editor &&
    inActiveFile.find(({ hunk }) => {
      const distance = hunkRange(hunk, editor.document).start.line - editor.selection.active.line;
      return distance * direction > 0;
    });
  const nextFileIndex = targets.findLastIndex((target) => inActiveFile.includes(target)) + 1;
  const target = nextInFile ?? targets[nextFileIndex] ?? targets[0];
  if (!target) {
    await openReview(files);
    return;
  }
  const targetEditor = await vscode.window.showTextDocument(target.uri);
  const lines = hunkRange(target.hunk, targetEditor.document);
  targetEditor.selection = new vscode.Selection(lines.start, lines.start);
  targetEditor.revealRange(lines, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
}

function showNothingToReview(): void {
  void vscode.window.showInformationMessage('Keel has no changes to review.');
}

/**
 * Returns the URI of a file's text before its pending changes. The URI has the file's former path,
 * because VS Code labels a diff "renamed" when the two paths differ.
 */
function originalUri({ uri, movedFrom, before }: FileChanges): vscode.Uri {
  return vscode.Uri.from({
    scheme: ORIGINAL_SCHEME,
    path: vscode.Uri.parse(movedFrom ?? uri).path,
    query: before,
  });
}

function registerOriginalTextProvider(
  context: vscode.ExtensionContext,
  server: Server,
  changes: PendingChanges,
): void {
  const didChange = new vscode.EventEmitter<vscode.Uri>();
  context.subscriptions.push(
    vscode.workspace.registerTextDocumentContentProvider(ORIGINAL_SCHEME, {
      onDidChange: didChange.event,
      provideTextDocumentContent: ({ query }) => server.readDocument(query),
    }),
    changes.onChange(() => {
      for (const { uri } of vscode.workspace.textDocuments) {
        if (uri.scheme === ORIGINAL_SCHEME) {
          didChange.fire(uri);
        }
      }
    }),
  );
}

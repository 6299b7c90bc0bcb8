// Commands that diff, navigate, keep and revert the agent's pending changes.
import * as vscode from 'vscode';
import type { FileChanges } from '../protocol';
import type { Server } from '../server';
import { activeFileEditor, registerCommands, setContext } from '../utils';
import { hunkRange, type PendingChanges } from './pendingChanges';

const ORIGINAL_SCHEME = 'keel-before';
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
  const resources = files.map((file) => [
    vscode.Uri.parse(file.uri),
    file.kind === 'created' ? undefined : originalUri(file),
    file.kind === 'deleted' ? undefined : vscode.Uri.parse(file.uri),
  ]);
  await closeReview();
  await vscode.commands.executeCommand('vscode.changes', REVIEW_TITLE, resources);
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
  const sides = [originalUri(file), vscode.Uri.parse(file.uri)];
  await vscode.commands.executeCommand('vscode.diff', ...sides, `${file.name} (before ↔ now)`);
}

/** Moves to the next or previous hunk across files, and wraps around. Deleted files are skipped. */
async function goToHunk(files: FileChanges[], direction: 1 | -1): Promise<void> {
  const targets = files
    .filter((file) => file.kind !== 'deleted')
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
 * Returns the URI of a file's text before its pending changes. The URI keeps the file's path,
 * because VS Code labels a diff "renamed" when the two paths differ.
 */
function originalUri({ uri, before }: FileChanges): vscode.Uri {
  return vscode.Uri.from({
    scheme: ORIGINAL_SCHEME,
    path: vscode.Uri.parse(uri).path,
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

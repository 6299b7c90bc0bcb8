// The commands that compare, walk through, keep and revert the agent's changes.
import * as vscode from 'vscode';
import { fileEditor, registerCommands, setContext } from '../commands';
import type { ChangedFile } from '../protocol';
import type { Server } from '../server';
import { beforeOf, registerBefore } from './before';
import { type Hunks, linesOf } from './hunks';

const REVIEW_TITLE = "Keel's changes";

export function registerReview(
  context: vscode.ExtensionContext,
  server: Server,
  hunks: Hunks,
): void {
  const onHunk = (command: string) => async () => {
    const editor = fileEditor();
    if (editor) {
      const uri = editor.document.uri.toString();
      await server.run(command, { uri, line: editor.selection.active.line });
    }
  };
  const onFile = (command: string) => async (given?: unknown) => {
    const uri = meant(given);
    if (uri) {
      await server.run(command, { uri: uri.toString() });
    }
  };
  registerBefore(context, server, hunks);
  context.subscriptions.push(
    vscode.window.tabGroups.onDidChangeTabs(() => {
      setContext(
        'inReview',
        vscode.window.tabGroups.all.some(({ activeTab }) => activeTab && isReview(activeTab)),
      );
    }),
  );
  registerCommands(context, {
    review: async () => review(await hunks.refresh()),
    diff: async (given?: unknown) => {
      await hunks.refresh();
      await compare(hunks.of(meant(given)));
    },
    nextHunk: async () => goToHunk(await hunks.refresh(), 1),
    previousHunk: async () => goToHunk(await hunks.refresh(), -1),
    keepHunk: onHunk('keel.keep'),
    revertHunk: onHunk('keel.revert'),
    keepFile: onFile('keel.keep'),
    revertFile: onFile('keel.revert'),
    keepAll: async () => {
      await server.run('keel.keep', { all: true });
      await closeReview();
    },
    revertAll: async () => {
      const detail = (await hunks.refresh()).map((file) => file.name).join('\n');
      const question = 'Revert every change that you have not kept?';
      if (!detail) {
        nothingToReview();
      } else if (
        await vscode.window.showWarningMessage(question, { modal: true, detail }, 'Revert')
      ) {
        await server.run('keel.revert', { all: true });
        await closeReview();
      }
    },
  });
}

/** A button in an editor's title passes its file. */
function meant(given: unknown): vscode.Uri | undefined {
  return given instanceof vscode.Uri ? given : fileEditor()?.document.uri;
}

async function review(files: ChangedFile[]): Promise<void> {
  if (files.length === 0) {
    nothingToReview();
    return;
  }
  const rows = files.map((file) => [
    vscode.Uri.parse(file.uri),
    file.kind === 'created' ? undefined : beforeOf(file),
    file.kind === 'deleted' ? undefined : vscode.Uri.parse(file.uri),
  ]);
  await closeReview();
  await vscode.commands.executeCommand('vscode.changes', REVIEW_TITLE, rows);
}

function isReview(tab: vscode.Tab): boolean {
  return tab.label.startsWith(REVIEW_TITLE);
}

async function closeReview(): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const reviews = tabs.filter((tab) => isReview(tab) && !tab.isDirty);
  await vscode.window.tabGroups.close(reviews, true);
}

async function compare(file: ChangedFile | undefined): Promise<void> {
  if (!file) {
    nothingToReview();
    return;
  }
  const sides = [beforeOf(file), vscode.Uri.parse(file.uri)];
  await vscode.commands.executeCommand('vscode.diff', ...sides, `${file.name} (before ↔ now)`);
}

/** Goes on into the next file, and wraps around. A deleted file has no line to go to. */
async function goToHunk(files: ChangedFile[], direction: 1 | -1): Promise<void> {
  const stops = files
    .filter((file) => file.kind !== 'deleted')
    .flatMap(({ uri, hunks = [] }) => hunks.map((hunk) => ({ uri: vscode.Uri.parse(uri), hunk })));
  if (direction < 0) {
    stops.reverse();
  }
  const editor = fileEditor();
  const here = stops.filter(({ uri }) => uri.toString() === editor?.document.uri.toString());
  const ahead =
    editor &&
    here.find(({ hunk }) => {
      const distance = linesOf(hunk, editor.document).start.line - editor.selection.active.line;
      return distance * direction > 0;
    });
  const beyond = stops.findLastIndex((stop) => here.includes(stop)) + 1;
  const stop = ahead ?? stops[beyond] ?? stops[0];
  if (!stop) {
    await review(files);
    return;
  }
  const shown = await vscode.window.showTextDocument(stop.uri);
  const lines = linesOf(stop.hunk, shown.document);
  shown.selection = new vscode.Selection(lines.start, lines.start);
  shown.revealRange(lines, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
}

function nothingToReview(): void {
  void vscode.window.showInformationMessage('Keel has no changes to review.');
}

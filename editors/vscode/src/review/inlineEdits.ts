// Inline edits and code actions. Each runs in its own short session, which the user can refine.
import * as vscode from 'vscode';
import { onDidApplyEdit, toProtocolRange, toVsCodeRange } from '../editor/edits';
import type { ActionParams, HunkInfo } from '../protocol';
import { ignoreReportedError, type Server } from '../server';
import { activeFileEditor, registerCommands, setContext } from '../utils';
import { hunkRange, type PendingChanges } from './pendingChanges';

export function registerInlineEdits(
  context: vscode.ExtensionContext,
  server: Server,
  changes: PendingChanges,
): void {
  /** The action that started each inline session. */
  const inlineSessions = new Map<string, ActionParams>();
  /** The last instruction for each file. It is offered again until it has produced an edit. */
  const unappliedInstructions = new Map<string, string>();
  const showProgressFor = createProgressHighlight(context, server);
  const lensesChanged = new vscode.EventEmitter<void>();
  let runningSessions: string[] = [];

  const run = async (action: ActionParams) => {
    showProgressFor(action);
    const { session } = await server.run('keel.action', action);
    inlineSessions.set(session, action);
    lensesChanged.fire();
  };
  const askAndRun = async (action: ActionParams) => {
    const file = fileOf(action);
    const value = unappliedInstructions.get(file);
    const text = await vscode.window.showInputBox({
      ...inputBoxText(action),
      value,
      ignoreFocusOut: true,
    });
    if (text?.trim()) {
      unappliedInstructions.set(file, text);
      await run({ ...action, text });
      // A question makes no edit, and the transcript that opens for it shows its text.
      if (action.action === 'ask') unappliedInstructions.delete(file);
    }
  };
  const refinableHunks = (document: vscode.TextDocument | undefined): HunkInfo[] =>
    changes.forFile(document?.uri)?.hunks.filter((hunk) => inlineSessions.has(hunk.session)) ?? [];

  const refineLenses = (document: vscode.TextDocument) =>
    refinableHunks(document).map((hunk) => {
      const { line } = hunkRange(hunk, document).start;
      return lensAt(line, { title: 'Refine…', command: 'keel.ui.refine', arguments: [line] });
    });
  const stopLenses = (document: vscode.TextDocument) =>
    runningSessions.flatMap((session) => {
      const action = inlineSessions.get(session);
      if (!action || fileOf(action) !== document.uri.toString()) return [];
      const stop = { title: 'Stop Keel', command: 'keel.ui.stopInlineEdit', arguments: [session] };
      return lensAt(action.range?.start.line ?? 0, stop);
    });

  registerCommands(context, {
    action: run,
    stopInlineEdit: (session: string) => server.cancel(session),
    inlineEdit: async () => {
      const editor = activeFileEditor();
      if (!editor) {
        void vscode.window.showInformationMessage('Open a saved file to edit it with Keel.');
        return;
      }
      const { document, selection } = editor;
      const lines = selection.isEmpty ? document.lineAt(selection.active).range : selection;
      await askAndRun(editAction(document, lines));
    },
    refine: async (line?: unknown) => {
      const editor = activeFileEditor();
      const fromLine = typeof line === 'number' ? line : (editor?.selection.active.line ?? 0);
      const distance = (hunk: HunkInfo) => Math.abs(hunk.line - fromLine);
      const [hunk] = refinableHunks(editor?.document).sort((a, b) => distance(a) - distance(b));
      if (!(editor && hunk)) {
        void vscode.window.showInformationMessage('This file has no inline edit to refine.');
        return;
      }
      const action = editAction(editor.document, hunkRange(hunk, editor.document));
      await askAndRun({ ...action, session: hunk.session });
    },
  });
  context.subscriptions.push(
    vscode.commands.registerCommand('keel.input', (action: ActionParams) =>
      ignoreReportedError(askAndRun(action)),
    ),
    onDidApplyEdit((uri) => unappliedInstructions.delete(uri.toString())),
    changes.onChange(() => {
      setContext('canRefine', refinableHunks(activeFileEditor()?.document).length > 0);
      lensesChanged.fire();
    }),
    server.onStatus(({ others = [] }) => {
      if (others.join() === runningSessions.join()) return;
      runningSessions = others;
      lensesChanged.fire();
    }),
    vscode.languages.registerCodeLensProvider(
      { scheme: 'file' },
      {
        onDidChangeCodeLenses: lensesChanged.event,
        provideCodeLenses: (document) => [...stopLenses(document), ...refineLenses(document)],
      },
    ),
  );
}

/** Returns the action's URI as VS Code spells it, which may differ from the server's spelling. */
function fileOf({ uri = '' }: ActionParams): string {
  return vscode.Uri.parse(uri).toString();
}

function lensAt(line: number, command: vscode.Command): vscode.CodeLens {
  return new vscode.CodeLens(new vscode.Range(line, 0, line, 0), command);
}

function editAction({ uri }: vscode.TextDocument, range: vscode.Range): ActionParams {
  return { action: 'edit', uri: uri.toString(), range: toProtocolRange(range) };
}

function inputBoxText({ action, session }: ActionParams): vscode.InputBoxOptions {
  if (action === 'ask') {
    return { title: 'Ask Keel', placeHolder: 'What do you want to know about this code?' };
  }
  return session
    ? { title: 'Refine the edit', placeHolder: 'What should be different?' }
    : { title: 'Edit with Keel', placeHolder: 'What should change here?' };
}

/**
 * Returns a function that highlights an action's lines from when it starts until no action is
 * running.
 */
function createProgressHighlight(
  context: vscode.ExtensionContext,
  server: Server,
): (action: ActionParams) => void {
  const decoration = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor('editor.rangeHighlightBackground'),
    borderColor: new vscode.ThemeColor('progressBar.background'),
    borderStyle: 'solid',
    borderWidth: '0 0 0 2px',
  });
  let nextAction: ActionParams | undefined;
  context.subscriptions.push(
    decoration,
    server.onStatus(({ others }) => {
      const uri = nextAction && fileOf(nextAction);
      for (const editor of vscode.window.visibleTextEditors) {
        if (!others) {
          editor.setDecorations(decoration, []);
        } else if (nextAction?.range && editor.document.uri.toString() === uri) {
          editor.setDecorations(decoration, [toVsCodeRange(nextAction.range)]);
        }
      }
      nextAction = others ? undefined : nextAction;
    }),
  );
  return (action) => {
    nextAction = action;
  };
}

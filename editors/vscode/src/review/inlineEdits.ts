// Inline edits and code actions. Each runs in its own short session, which the user can refine.
import * as vscode from 'vscode';
import { toProtocolRange, toVsCodeRange } from '../editor/edits';
import type { ActionParams, Hunk } from '../protocol';
import { ignoreReportedError, type Server } from '../server';
import { activeFileEditor, registerCommands, setContext } from '../utils';
import { hunkRange, type PendingChanges } from './pendingChanges';

export function registerInlineEdits(
  context: vscode.ExtensionContext,
  server: Server,
  changes: PendingChanges,
): void {
  const inlineSessions = new Set<string>();
  let unsentInstruction = '';
  const showProgressFor = createProgressHighlight(context, server);

  const run = async (action: ActionParams) => {
    showProgressFor(action);
    const { session } = await server.run<{ session: string }>('keel.action', action);
    inlineSessions.add(session);
  };
  const askAndRun = async (action: ActionParams) => {
    const options = { ...inputBoxText(action), value: unsentInstruction, ignoreFocusOut: true };
    const text = await vscode.window.showInputBox(options);
    if (text?.trim()) {
      unsentInstruction = text;
      await run({ ...action, text });
      unsentInstruction = '';
    }
  };
  const refinableHunks = (document: vscode.TextDocument | undefined): Hunk[] =>
    changes.forFile(document?.uri)?.hunks?.filter((hunk) => inlineSessions.has(hunk.session)) ?? [];

  registerCommands(context, {
    action: run,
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
      const distance = (hunk: Hunk) => Math.abs((hunk.line ?? 0) - fromLine);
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
    changes.onChange(() => {
      setContext('canRefine', refinableHunks(activeFileEditor()?.document).length > 0);
    }),
    vscode.languages.registerCodeLensProvider(
      { scheme: 'file' },
      {
        onDidChangeCodeLenses: changes.onChange,
        provideCodeLenses: (document) =>
          refinableHunks(document).map((hunk) => {
            const { start } = hunkRange(hunk, document);
            const refine = { title: 'Refine…', command: 'keel.ui.refine', arguments: [start.line] };
            return new vscode.CodeLens(new vscode.Range(start, start), refine);
          }),
      },
    ),
  );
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
      const uri = nextAction && vscode.Uri.parse(nextAction.uri).toString();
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

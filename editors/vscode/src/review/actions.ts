// Inline edits and code actions. Each runs in a short session, which the user can refine.
import * as vscode from 'vscode';
import { fileEditor, registerCommands, setContext } from '../commands';
import { plainRange, rangeOf } from '../editor/edits';
import type { Action, Hunk } from '../protocol';
import { type Server, unlessShown } from '../server';
import { type Hunks, linesOf } from './hunks';

export function registerActions(
  context: vscode.ExtensionContext,
  server: Server,
  hunks: Hunks,
): void {
  const sessions = new Set<string>();
  let unsent = '';
  const mark = workingMark(context, server);

  const run = async (action: Action) => {
    mark(action);
    const { session } = await server.run<{ session: string }>('keel.action', action);
    sessions.add(session);
  };
  const askAndRun = async (action: Action) => {
    const options = { ...wordsFor(action), value: unsent, ignoreFocusOut: true };
    const text = await vscode.window.showInputBox(options);
    if (text?.trim()) {
      unsent = text;
      await run({ ...action, text });
      unsent = '';
    }
  };
  const refinable = (document: vscode.TextDocument | undefined): Hunk[] =>
    hunks.of(document?.uri)?.hunks?.filter((hunk) => sessions.has(hunk.session)) ?? [];

  registerCommands(context, {
    action: run,
    inlineEdit: async () => {
      const editor = fileEditor();
      if (!editor) {
        void vscode.window.showInformationMessage('Keel edits saved files. Open one first.');
        return;
      }
      const { document, selection } = editor;
      const lines = selection.isEmpty ? document.lineAt(selection.active).range : selection;
      await askAndRun(editOf(document, lines));
    },
    refine: async (line?: unknown) => {
      const editor = fileEditor();
      const from = typeof line === 'number' ? line : (editor?.selection.active.line ?? 0);
      const distance = (hunk: Hunk) => Math.abs((hunk.line ?? 0) - from);
      const [hunk] = refinable(editor?.document).sort((a, b) => distance(a) - distance(b));
      if (!(editor && hunk)) {
        void vscode.window.showInformationMessage('This file has no inline edit to refine.');
        return;
      }
      const action = editOf(editor.document, linesOf(hunk, editor.document));
      await askAndRun({ ...action, session: hunk.session });
    },
  });
  context.subscriptions.push(
    vscode.commands.registerCommand('keel.input', (action: Action) =>
      unlessShown(askAndRun(action)),
    ),
    hunks.onChange(() => {
      setContext('canRefine', refinable(fileEditor()?.document).length > 0);
    }),
    vscode.languages.registerCodeLensProvider(
      { scheme: 'file' },
      {
        onDidChangeCodeLenses: hunks.onChange,
        provideCodeLenses: (document) =>
          refinable(document).map((hunk) => {
            const { start } = linesOf(hunk, document);
            const refine = { title: 'Refine…', command: 'keel.ui.refine', arguments: [start.line] };
            return new vscode.CodeLens(new vscode.Range(start, start), refine);
          }),
      },
    ),
  );
}

function editOf({ uri }: vscode.TextDocument, range: vscode.Range): Action {
  return { action: 'edit', uri: uri.toString(), range: plainRange(range) };
}

function wordsFor({ action, session }: Action): vscode.InputBoxOptions {
  if (action === 'ask') {
    return { title: 'Ask Keel', placeHolder: 'What do you want to know about this code?' };
  }
  return session
    ? { title: 'Refine the edit', placeHolder: 'What should be different?' }
    : { title: 'Edit with Keel', placeHolder: 'What should change here?' };
}

/** Marks the lines of the action that it is next given, for as long as actions run. */
function workingMark(context: vscode.ExtensionContext, server: Server): (action: Action) => void {
  const look = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor('editor.rangeHighlightBackground'),
    borderColor: new vscode.ThemeColor('progressBar.background'),
    borderStyle: 'solid',
    borderWidth: '0 0 0 2px',
  });
  let waiting: Action | undefined;
  context.subscriptions.push(
    look,
    server.onStatus(({ others }) => {
      const uri = waiting && vscode.Uri.parse(waiting.uri).toString();
      for (const editor of vscode.window.visibleTextEditors) {
        if (!others) {
          editor.setDecorations(look, []);
        } else if (waiting?.range && editor.document.uri.toString() === uri) {
          editor.setDecorations(look, [rangeOf(waiting.range)]);
        }
      }
      waiting = others ? undefined : waiting;
    }),
  );
  return (action) => {
    waiting = action;
  };
}

// Shows the pending hunks in the buffer. The server's code lenses keep and revert them.
import * as vscode from 'vscode';
import type { Hunk } from '../protocol';
import { type Hunks, linesOf } from './hunks';

const LONGEST_GHOST = 80;

export function registerDecorations(context: vscode.ExtensionContext, hunks: Hunks): void {
  const added = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor('diffEditor.insertedLineBackground'),
    overviewRulerColor: new vscode.ThemeColor('editorOverviewRuler.addedForeground'),
    overviewRulerLane: vscode.OverviewRulerLane.Left,
  });
  // An extension cannot add lines to an editor, so what was removed stands at a line's end.
  const removed = vscode.window.createTextEditorDecorationType({
    after: {
      margin: '0 0 0 3ch',
      color: new vscode.ThemeColor('descriptionForeground'),
      backgroundColor: new vscode.ThemeColor('diffEditor.removedLineBackground'),
    },
  });
  const paint = () => {
    for (const editor of vscode.window.visibleTextEditors) {
      const { document, viewColumn } = editor;
      // The sides of a diff have no column, and show the change themselves.
      const shown = (viewColumn && hunks.of(document.uri)?.hunks) || [];
      const adding = shown.filter((hunk) => hunk.count);
      editor.setDecorations(
        added,
        adding.map((hunk) => linesOf(hunk, document)),
      );
      editor.setDecorations(
        removed,
        shown.flatMap((hunk) => ghosts(hunk, document)),
      );
    }
  };
  context.subscriptions.push(
    added,
    removed,
    hunks.onChange(paint),
    vscode.window.onDidChangeVisibleTextEditors(paint),
  );
}

/** Each old line stands beside a new one. The last counts those that found no place. */
function ghosts(hunk: Hunk, document: vscode.TextDocument): vscode.DecorationOptions[] {
  const { old = [] } = hunk;
  const { start, end } = linesOf(hunk, document);
  const placed = old.slice(0, end.line - start.line + 1);
  const hoverMessage = new vscode.MarkdownString('Before Keel changed it:');
  // Indented, since the old text may hold a fence of its own.
  hoverMessage.appendMarkdown(`\n\n${old.map((line) => `    ${line}`).join('\n')}`);
  return placed.map((line, index) => {
    const rest = index === placed.length - 1 ? old.length - placed.length : 0;
    const text = line.trim();
    const shortened = text.length > LONGEST_GHOST ? `${text.slice(0, LONGEST_GHOST)}…` : text;
    const contentText = `− ${shortened}${rest ? ` … and ${rest} more` : ''}`;
    const { range } = document.lineAt(start.line + index);
    return { range, hoverMessage, renderOptions: { after: { contentText } } };
  });
}

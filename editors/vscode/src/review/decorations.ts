// Highlights pending hunks in the editor. The Keep and Revert code lenses come from the server.
import * as vscode from 'vscode';
import type { HunkInfo } from '../protocol';
import { hunkRange, type PendingChanges } from './pendingChanges';

const MAX_PREVIEW_LENGTH = 80;

export function registerDecorations(
  context: vscode.ExtensionContext,
  changes: PendingChanges,
): void {
  const added = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor('diffEditor.insertedLineBackground'),
    overviewRulerColor: new vscode.ThemeColor('editorOverviewRuler.addedForeground'),
    overviewRulerLane: vscode.OverviewRulerLane.Left,
  });
  // An extension cannot insert lines into an editor, so removed text is shown at the end of a line.
  const removed = vscode.window.createTextEditorDecorationType({
    after: {
      margin: '0 0 0 3ch',
      color: new vscode.ThemeColor('descriptionForeground'),
      backgroundColor: new vscode.ThemeColor('diffEditor.removedLineBackground'),
    },
  });
  const decorate = () => {
    for (const editor of vscode.window.visibleTextEditors) {
      const { document, viewColumn } = editor;
      // Skip diff editors, which have no view column and already show the change.
      const hunks = (viewColumn && changes.forFile(document.uri)?.hunks) || [];
      const withNewLines = hunks.filter((hunk) => hunk.count);
      editor.setDecorations(
        added,
        withNewLines.map((hunk) => hunkRange(hunk, document)),
      );
      editor.setDecorations(
        removed,
        hunks.flatMap((hunk) => removedLinePreviews(hunk, document)),
      );
    }
  };
  context.subscriptions.push(
    added,
    removed,
    changes.onChange(decorate),
    vscode.window.onDidChangeVisibleTextEditors(decorate),
  );
}

/**
 * Previews each removed line after one new line. If more lines were removed than added, the last
 * preview says how many are not shown.
 */
function removedLinePreviews(
  hunk: HunkInfo,
  document: vscode.TextDocument,
): vscode.DecorationOptions[] {
  const { old } = hunk;
  const { start, end } = hunkRange(hunk, document);
  const previewed = old.slice(0, end.line - start.line + 1);
  const hoverMessage = new vscode.MarkdownString('Before Keel changed it:');
  // Use an indented code block, because the old text may contain a code fence.
  hoverMessage.appendMarkdown(`\n\n${old.map((line) => `    ${line}`).join('\n')}`);
  return previewed.map((line, index) => {
    const hiddenCount = index === previewed.length - 1 ? old.length - previewed.length : 0;
    const text = line.trim();
    const shortened =
      text.length > MAX_PREVIEW_LENGTH ? `${text.slice(0, MAX_PREVIEW_LENGTH)}…` : text;
    const contentText = `− ${shortened}${hiddenCount ? ` … and ${hiddenCount} more` : ''}`;
    const { range } = document.lineAt(start.line + index);
    return { range, hoverMessage, renderOptions: { after: { contentText } } };
  });
}

// A file's text before its hunks, under the file's own path. Under any other, a diff says "renamed".
import * as vscode from 'vscode';
import type { ChangedFile } from '../protocol';
import type { Server } from '../server';
import type { Hunks } from './hunks';

const SCHEME = 'keel-before';

export function beforeOf({ uri, before }: ChangedFile): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path: vscode.Uri.parse(uri).path, query: before });
}

export function registerBefore(
  context: vscode.ExtensionContext,
  server: Server,
  hunks: Hunks,
): void {
  const changed = new vscode.EventEmitter<vscode.Uri>();
  context.subscriptions.push(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      onDidChange: changed.event,
      provideTextDocumentContent: ({ query }) => server.read(query),
    }),
    hunks.onChange(() => {
      for (const { uri } of vscode.workspace.textDocuments) {
        if (uri.scheme === SCHEME) {
          changed.fire(uri);
        }
      }
    }),
  );
}

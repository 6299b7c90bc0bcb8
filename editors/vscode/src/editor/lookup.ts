// Answers Keel's lookups from the editor's other language servers.
import * as vscode from 'vscode';
import type { Position } from 'vscode-languageclient';
import type { Place } from '../protocol';

interface Lookup {
  operation: 'definition' | 'references' | 'hover' | 'symbols';
  uri: string;
  position: Position;
  query?: string;
}

/** What VS Code gives for a document is both of its kinds of symbol at once. */
type Declared = vscode.SymbolInformation & Partial<vscode.DocumentSymbol>;

/** Keel's own hover is left out while it is Keel that asks. */
export const lookups = { hovers: 0 };

export async function lookUp(asked: Lookup): Promise<Place[]> {
  const { uri } = await vscode.workspace.openTextDocument(vscode.Uri.parse(asked.uri));
  const at = new vscode.Position(asked.position.line, asked.position.character);
  switch (asked.operation) {
    case 'definition':
      return (await provided<vscode.Location | vscode.LocationLink>('Definition', uri, at)).map(
        placeOf,
      );
    case 'references':
      return (await provided<vscode.Location>('Reference', uri, at)).map(placeOf);
    case 'hover':
      return (await hovers(uri, at)).map((text) => ({ uri: asked.uri, line: at.line, text }));
    case 'symbols':
      return asked.query
        ? symbolPlaces(await provided('WorkspaceSymbol', asked.query), uri)
        : symbolPlaces(await provided('DocumentSymbol', uri), uri);
  }
}

async function provided<T>(feature: string, ...given: unknown[]): Promise<T[]> {
  const command = `vscode.execute${feature}Provider`;
  return (await vscode.commands.executeCommand<T[] | undefined>(command, ...given)) ?? [];
}

async function hovers(uri: vscode.Uri, at: vscode.Position): Promise<string[]> {
  lookups.hovers += 1;
  try {
    const found = await provided<{ contents: vscode.MarkdownString[] }>('Hover', uri, at);
    return found.map(({ contents }) => contents.map((part) => part.value.trim()).join('\n'));
  } finally {
    lookups.hovers -= 1;
  }
}

function placeOf(found: vscode.Location | vscode.LocationLink): Place {
  const [uri, range] =
    'targetUri' in found
      ? [found.targetUri, found.targetSelectionRange ?? found.targetRange]
      : [found.uri, found.range];
  return { uri: uri.toString(), line: range.start.line };
}

function symbolPlaces(symbols: (Declared | vscode.DocumentSymbol)[], uri: vscode.Uri): Place[] {
  return symbols.flatMap((symbol) => [
    {
      ...placeOf(
        'location' in symbol ? symbol.location : new vscode.Location(uri, symbol.selectionRange),
      ),
      text: `${vscode.SymbolKind[symbol.kind]} ${symbol.name}`,
    },
    ...symbolPlaces(symbol.children ?? [], uri),
  ]);
}

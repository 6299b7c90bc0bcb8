// Answers `keel/lookup` (definitions, references, hovers, symbols) using other extensions.
import * as vscode from 'vscode';
import type { CodeLocation, LookupParams } from '../protocol';

/** VS Code returns document symbols with the fields of both of its symbol types. */
type MergedSymbol = vscode.SymbolInformation & Partial<vscode.DocumentSymbol>;

/** Counts the hover lookups in progress. Keel's own hover provider stays silent during them. */
export const lookupState = { activeHovers: 0 };

export async function lookUp(params: LookupParams): Promise<CodeLocation[]> {
  const { uri } = await vscode.workspace.openTextDocument(vscode.Uri.parse(params.uri));
  const position = new vscode.Position(params.position.line, params.position.character);
  switch (params.operation) {
    case 'definition':
      return (
        await executeProvider<vscode.Location | vscode.LocationLink>('Definition', uri, position)
      ).map(toCodeLocation);
    case 'references':
      return (await executeProvider<vscode.Location>('Reference', uri, position)).map(
        toCodeLocation,
      );
    case 'hover':
      return (await getHovers(uri, position)).map((text) => ({
        uri: params.uri,
        line: position.line,
        text,
      }));
    case 'symbols':
      return params.query
        ? symbolLocations(await executeProvider('WorkspaceSymbol', params.query), uri)
        : symbolLocations(await executeProvider('DocumentSymbol', uri), uri);
  }
}

async function executeProvider<T>(feature: string, ...args: unknown[]): Promise<T[]> {
  const command = `vscode.execute${feature}Provider`;
  return (await vscode.commands.executeCommand<T[] | undefined>(command, ...args)) ?? [];
}

async function getHovers(uri: vscode.Uri, position: vscode.Position): Promise<string[]> {
  lookupState.activeHovers += 1;
  try {
    const result = await executeProvider<{ contents: vscode.MarkdownString[] }>(
      'Hover',
      uri,
      position,
    );
    return result.map(({ contents }) => contents.map((part) => part.value.trim()).join('\n'));
  } finally {
    lookupState.activeHovers -= 1;
  }
}

function toCodeLocation(result: vscode.Location | vscode.LocationLink): CodeLocation {
  const [uri, range] =
    'targetUri' in result
      ? [result.targetUri, result.targetSelectionRange ?? result.targetRange]
      : [result.uri, result.range];
  return { uri: uri.toString(), line: range.start.line };
}

function symbolLocations(
  symbols: (MergedSymbol | vscode.DocumentSymbol)[],
  uri: vscode.Uri,
): CodeLocation[] {
  return symbols.flatMap((symbol) => [
    {
      ...toCodeLocation(
        'location' in symbol ? symbol.location : new vscode.Location(uri, symbol.selectionRange),
      ),
      text: `${vscode.SymbolKind[symbol.kind]} ${symbol.name}`,
    },
    ...symbolLocations(symbol.children ?? [], uri),
  ]);
}

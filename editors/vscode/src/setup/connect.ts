// Leads from no model to a working one: a key for a hosted provider, or a local server's model.
import * as vscode from 'vscode';
import { literal } from '../commands';
import { askForModel } from '../pickers/choices';
import type { Provider } from '../protocol';
import type { Server } from '../server';
import type { Keys } from './keys';

export async function connect(
  server: Server,
  keys: Keys,
  restart: () => Promise<void>,
): Promise<void> {
  const providers = await server.run<Provider[]>('keel.providers');
  const stored = await keys.all();
  const setKey = async (variable: string, key?: string) => {
    await keys.set(variable, key);
    const wouldStop = server.isBusy || server.status?.jobs;
    const warning = 'Keel has to restart for this, which stops its turn and its jobs.';
    if (!wouldStop || (await vscode.window.showWarningMessage(warning, 'Restart Now'))) {
      await restart();
    }
  };
  const hosted = providers.flatMap(({ name, variable, connected, local }) =>
    variable && !local ? [{ name, variable, connected }] : [],
  );
  const row = await vscode.window.showQuickPick<
    vscode.QuickPickItem & { run?: () => Promise<void> }
  >(
    [
      heading('With a key'),
      ...hosted.map(({ name, variable, connected }) => ({
        label: `$(key) ${literal(name)}`,
        description: connected ? 'connected' : '',
        run: async () => {
          const key = await askForKey(name);
          if (key) {
            await setKey(variable, key);
          }
        },
      })),
      heading('On this machine'),
      ...providers
        .filter((provider) => provider.local)
        .map(({ name }) => ({
          label: `$(vm) ${literal(name)}`,
          description: 'needs no key',
          run: async () => {
            const model = await askForModel(name);
            if (model) {
              await server.run('keel.choose', { model });
            }
          },
        })),
      heading('Stored keys'),
      ...hosted
        .filter(({ variable }) => variable in stored)
        .map(({ name, variable }) => ({
          label: `$(trash) Forget the key for ${literal(name)}`,
          run: () => setKey(variable),
        })),
    ],
    { title: 'Connect a model', placeHolder: 'Choose a provider' },
  );
  await row?.run?.();
}

function heading(label: string): vscode.QuickPickItem {
  return { label, kind: vscode.QuickPickItemKind.Separator };
}

async function askForKey(provider: string): Promise<string | undefined> {
  const key = await vscode.window.showInputBox({
    title: `Key for ${provider}`,
    prompt: "It is kept in VS Code's secret storage. Keel restarts to use it.",
    password: true,
    ignoreFocusOut: true,
    validateInput: (text) =>
      /^[!-~]*$/.test(text.trim()) ? undefined : 'A key has no spaces or unusual characters.',
  });
  return key?.trim();
}

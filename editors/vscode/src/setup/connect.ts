// The "Connect a Model" command: stores an API key, or chooses a model on a local server.
import * as vscode from 'vscode';
import { askForModel } from '../pickers/models';
import type { Server } from '../server';
import { escapeIcons } from '../utils';

export async function connect(
  server: Server,
  keys: ApiKeyStore,
  restart: () => Promise<void>,
): Promise<void> {
  const providers = await server.run('keel.providers');
  const storedKeys = await keys.all();
  const setKey = async (variable: string, key?: string) => {
    await keys.set(variable, key);
    const hasRunningWork = server.isBusy || server.status?.jobs;
    const warning = 'Keel must restart to apply this, which stops the running turn and its jobs.';
    if (!hasRunningWork || (await vscode.window.showWarningMessage(warning, 'Restart Now'))) {
      await restart();
    }
  };
  const hosted = providers.flatMap(({ name, variable, connected, local }) =>
    variable && !local ? [{ name, variable, connected }] : [],
  );
  const item = await vscode.window.showQuickPick<
    vscode.QuickPickItem & { run?: () => Promise<void> }
  >(
    [
      separator('With a key'),
      ...hosted.map(({ name, variable, connected }) => ({
        label: `$(key) ${escapeIcons(name)}`,
        description: connected ? 'connected' : '',
        run: async () => {
          const key = await askForKey(name);
          if (key) {
            await setKey(variable, key);
          }
        },
      })),
      separator('On this machine'),
      ...providers
        .filter((provider) => provider.local)
        .map(({ name }) => ({
          label: `$(vm) ${escapeIcons(name)}`,
          description: 'needs no key',
          run: async () => {
            const model = await askForModel(name);
            if (model) {
              await server.run('keel.choose', { model });
            }
          },
        })),
      separator('Stored keys'),
      ...hosted
        .filter(({ variable }) => variable in storedKeys)
        .map(({ name, variable }) => ({
          label: `$(trash) Remove the key for ${escapeIcons(name)}`,
          run: () => setKey(variable),
        })),
    ],
    { title: 'Connect a model', placeHolder: 'Choose a provider' },
  );
  await item?.run?.();
}

function separator(label: string): vscode.QuickPickItem {
  return { label, kind: vscode.QuickPickItemKind.Separator };
}

async function askForKey(provider: string): Promise<string | undefined> {
  const key = await vscode.window.showInputBox({
    title: `Key for ${provider}`,
    prompt: "The key is saved in VS Code's secret storage. Keel restarts to use it.",
    password: true,
    ignoreFocusOut: true,
    validateInput: (text) =>
      /^[!-~]*$/.test(text.trim())
        ? undefined
        : 'A key cannot contain spaces or non-ASCII characters.',
  });
  return key?.trim();
}

/**
 * API keys in VS Code's secret storage, by the environment variable that passes each to the server.
 */
export class ApiKeyStore {
  constructor(private readonly secrets: vscode.SecretStorage) {}

  async all(): Promise<Record<string, string>> {
    return JSON.parse((await this.secrets.get('keys')) ?? '{}') as Record<string, string>;
  }

  /** Stores a key, or removes the stored one if `key` is omitted. */
  async set(variable: string, key?: string): Promise<void> {
    await this.secrets.store('keys', JSON.stringify({ ...(await this.all()), [variable]: key }));
  }
}

import type * as vscode from 'vscode';

/** The user's keys in VS Code's secret storage, by the variable in which the server gets each. */
export class Keys {
  constructor(private readonly secrets: vscode.SecretStorage) {}

  async all(): Promise<Record<string, string>> {
    return JSON.parse((await this.secrets.get('keys')) ?? '{}') as Record<string, string>;
  }

  /** Without a key, it forgets the one that it had. */
  async set(variable: string, key?: string): Promise<void> {
    await this.secrets.store('keys', JSON.stringify({ ...(await this.all()), [variable]: key }));
  }
}

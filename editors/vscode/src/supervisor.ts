// Starts the server, starts it again after a crash, and remembers the window's session for it.
import * as vscode from 'vscode';
import {
  DidChangeConfigurationNotification,
  TextDocumentContentRequest,
} from 'vscode-languageclient/node';
import { Client } from './client';
import { setContext } from './commands';
import { inert, messageOf, type Server } from './server';
import type { Installer } from './setup/installer';
import type { Keys } from './setup/keys';
import { findProgram } from './setup/programs';

const MOST_CRASHES = 3;
const CRASH_MEMORY = 60_000;

/** Why no server runs, and the command that puts it right. */
class Trouble extends Error {
  constructor(
    message: string,
    readonly remedy: vscode.Command,
  ) {
    super(message);
  }
}

const INSTALL = { title: 'Install', command: 'keel.ui.install' };
const SHOW_LOG = { title: 'Show Log', command: 'keel.ui.showLog' };

export class Supervisor {
  private trouble: Trouble | undefined;
  private running: Promise<Client | undefined> = Promise.resolve(undefined);
  private crashes: number[] = [];

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly parts: { installer: Installer; keys: Keys; log: vscode.LogOutputChannel },
  ) {
    context.subscriptions.push(
      server.onStatus(({ session }) => {
        if (session !== context.workspaceState.get('session')) {
          void context.workspaceState.update('session', session);
        }
      }),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.begin()),
      vscode.workspace.onDidChangeConfiguration(async (change) => {
        if (change.affectsConfiguration('keel.path')) {
          await this.restart();
        } else if (change.affectsConfiguration('keel.settings')) {
          const settings = { keel: userSetting('settings') ?? {} };
          const client = await this.running;
          await client?.sendNotification(DidChangeConfigurationNotification.type, { settings });
        }
      }),
    );
  }

  /** Offers to install the server once only. After that, the chat says what is missing. */
  async begin(): Promise<void> {
    await this.restart();
    if (this.trouble?.remedy === INSTALL && !this.context.globalState.get('offered')) {
      await this.context.globalState.update('offered', true);
      await this.explainTrouble();
    }
  }

  async restart(): Promise<void> {
    await this.replace(() => this.start());
  }

  async stop(): Promise<void> {
    await this.replace(() => undefined);
  }

  /** Each waits for the one before, so that two servers never run for one window. */
  private async replace(next: () => Promise<Client> | undefined): Promise<void> {
    this.running = this.running.then(async (old) => {
      // The library logs a failure to stop, and ends the process all the same.
      await old?.dispose().catch(() => undefined);
      try {
        const client = await next();
        setContext('running', client !== undefined);
        return client;
      } catch (error) {
        this.report(error);
        return undefined;
      }
    });
    this.server.expect(this.running);
    await this.running;
  }

  private async start(): Promise<Client> {
    if (!vscode.workspace.isTrusted) {
      const remedy = { title: 'Manage Trust', command: 'workbench.trust.manage' };
      throw new Trouble('Keel does not run in Restricted Mode. Trust this folder first.', remedy);
    }
    if (!vscode.workspace.workspaceFolders?.length) {
      const remedy = { title: 'Open Folder', command: 'vscode.openFolder' };
      throw new Trouble('Keel works in a folder. Open one first.', remedy);
    }
    const program = await this.program();
    let hasStarted = false;
    const client = new Client(this.server, {
      program,
      keys: await this.parts.keys.all(),
      settings: userSetting('settings'),
      session: this.context.workspaceState.get('session'),
      log: this.parts.log,
      onCrash: () => {
        if (hasStarted) {
          void this.recover();
        }
      },
    });
    this.parts.log.info(`Starting ${program}`);
    this.trouble = undefined;
    this.server.setTrouble(undefined);
    try {
      await client.start();
    } catch (error) {
      throw new Trouble(`${program} did not start: ${messageOf(error)}`, SHOW_LOG);
    }
    const offered = client.initializeResult?.capabilities.executeCommandProvider?.commands;
    if (!offered?.includes('keel.chat')) {
      await client.dispose();
      throw new Trouble(`${program} is too old for this extension.`, INSTALL);
    }
    hasStarted = true;
    rereadDocuments(client);
    return client;
  }

  private async program(): Promise<string> {
    const configured = userSetting('path');
    if (typeof configured === 'string' && configured) {
      const found = findProgram(configured);
      if (found) {
        return found;
      }
      throw new Trouble(`The setting keel.path names no program: ${configured}`, {
        title: 'Open Settings',
        command: 'workbench.action.openSettings',
        arguments: ['keel.path'],
      });
    }
    const found = (await this.parts.installer.upToDate()) ?? findProgram('keel');
    if (!found) {
      throw new Trouble("Keel's server is not installed yet.", INSTALL);
    }
    return found;
  }

  private async recover(): Promise<void> {
    const now = Date.now();
    this.crashes = [...this.crashes.filter((time) => now - time < CRASH_MEMORY), now];
    if (this.crashes.length < MOST_CRASHES) {
      void vscode.window.showWarningMessage("Keel's server stopped, and is being started again.");
      await this.restart();
      return;
    }
    this.crashes = [];
    await this.replace(() => {
      throw new Trouble(`Keel's server stopped ${MOST_CRASHES} times in a minute.`, SHOW_LOG);
    });
    await this.explainTrouble();
  }

  private report(error: unknown): void {
    this.trouble = error instanceof Trouble ? error : new Trouble(messageOf(error), SHOW_LOG);
    this.parts.log.warn(this.trouble.message);
    setContext('running', false);
    this.server.setTrouble(this.trouble.message, this.trouble.remedy.title);
  }

  /** Says why no server runs, if none does, and offers the next step. */
  async explainTrouble(): Promise<void> {
    if (this.trouble) {
      const { message, remedy } = this.trouble;
      if (await vscode.window.showWarningMessage(inert(message), remedy.title)) {
        await this.fixTrouble();
      }
    }
  }

  async fixTrouble(): Promise<void> {
    if (this.trouble) {
      const { command, arguments: given = [] } = this.trouble.remedy;
      await vscode.commands.executeCommand(command, ...(given as unknown[]));
    }
  }
}

/** The server trusts these, so a workspace's own settings are never read. */
function userSetting(name: 'path' | 'settings'): unknown {
  return vscode.workspace.getConfiguration('keel').inspect(name)?.globalValue;
}

/** A new server refreshes only the documents that it has been asked for. */
function rereadDocuments(client: Client): void {
  const providers = client.getFeature(TextDocumentContentRequest.method)?.getProviders() ?? [];
  for (const { scheme, onDidChangeEmitter } of providers) {
    for (const { uri } of vscode.workspace.textDocuments) {
      if (uri.scheme === scheme) {
        onDidChangeEmitter.fire(uri);
      }
    }
  }
}

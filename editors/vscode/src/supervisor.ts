// Starts the server, restarts it after a crash, and remembers which session to resume.
import * as vscode from 'vscode';
import {
  DidChangeConfigurationNotification,
  TextDocumentContentRequest,
} from 'vscode-languageclient/node';
import { KeelClient } from './client';
import { errorMessage, escapeLinks, type Server } from './server';
import type { ApiKeyStore } from './setup/connect';
import { findExecutable } from './setup/executables';
import type { Installer } from './setup/installer';
import { setContext } from './utils';

const MAX_CRASHES = 3;
const CRASH_WINDOW_MS = 60_000;

/** Says why the server is not running, and carries the command that fixes it. */
class StartupError extends Error {
  constructor(
    message: string,
    readonly fix: vscode.Command,
  ) {
    super(message);
  }
}

const INSTALL = { title: 'Install', command: 'keel.ui.install' };
const SHOW_LOG = { title: 'Show Log', command: 'keel.ui.showLog' };

export class Supervisor {
  private startupError: StartupError | undefined;
  private running: Promise<KeelClient | undefined> = Promise.resolve(undefined);
  private crashTimes: number[] = [];

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly dependencies: {
      installer: Installer;
      keys: ApiKeyStore;
      log: vscode.LogOutputChannel;
    },
  ) {
    context.subscriptions.push(
      server.onStatus(({ session }) => {
        if (session !== context.workspaceState.get('session')) {
          void context.workspaceState.update('session', session);
        }
      }),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.startOnActivation()),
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

  /**
   * Starts the server. The offer to install it appears only once; later the chat shows it instead.
   */
  async startOnActivation(): Promise<void> {
    await this.restart();
    if (this.startupError?.fix === INSTALL && !this.context.globalState.get('offered')) {
      await this.context.globalState.update('offered', true);
      await this.showStartupError();
    }
  }

  async restart(): Promise<void> {
    await this.replaceClient(() => this.start());
  }

  async stop(): Promise<void> {
    await this.replaceClient(() => undefined);
  }

  /**
   * Stops the old client and starts the next. Calls are serialized so that two servers never run at
   * once.
   */
  private async replaceClient(createClient: () => Promise<KeelClient> | undefined): Promise<void> {
    this.running = this.running.then(async (old) => {
      // If a clean stop fails, the library logs the error and kills the process anyway.
      await old?.dispose().catch(() => undefined);
      try {
        const client = await createClient();
        setContext('running', client !== undefined);
        return client;
      } catch (error) {
        this.reportStartupError(error);
        return undefined;
      }
    });
    this.server.setClient(this.running);
    await this.running;
  }

  private async start(): Promise<KeelClient> {
    if (!vscode.workspace.isTrusted) {
      const fix = { title: 'Manage Trust', command: 'workbench.trust.manage' };
      throw new StartupError('Keel does not run in Restricted Mode. Trust this folder first.', fix);
    }
    if (!vscode.workspace.workspaceFolders?.length) {
      const fix = { title: 'Open Folder', command: 'vscode.openFolder' };
      throw new StartupError('Keel needs a project folder. Open one first.', fix);
    }
    const program = await this.findServer();
    let hasStarted = false;
    const client = new KeelClient(this.server, {
      program,
      keys: await this.dependencies.keys.all(),
      settings: userSetting('settings'),
      session: this.context.workspaceState.get('session'),
      log: this.dependencies.log,
      onCrash: () => {
        if (hasStarted) {
          void this.recoverFromCrash();
        }
      },
    });
    this.dependencies.log.info(`Starting ${program}`);
    this.startupError = undefined;
    this.server.setStartupError(undefined);
    try {
      await client.start();
    } catch (error) {
      throw new StartupError(`${program} did not start: ${errorMessage(error)}`, SHOW_LOG);
    }
    const commands = client.initializeResult?.capabilities.executeCommandProvider?.commands;
    if (!commands?.includes('keel.retry')) {
      await client.dispose();
      throw new StartupError(`${program} is too old for this extension.`, INSTALL);
    }
    hasStarted = true;
    reloadServerDocuments(client);
    return client;
  }

  private async findServer(): Promise<string> {
    const configured = userSetting('path');
    if (typeof configured === 'string' && configured) {
      const found = findExecutable(configured);
      if (found) {
        return found;
      }
      throw new StartupError(`The keel.path setting does not point to a program: ${configured}`, {
        title: 'Open Settings',
        command: 'workbench.action.openSettings',
        arguments: ['keel.path'],
      });
    }
    const found =
      (await this.dependencies.installer.upToDateExecutable()) ?? findExecutable('keel');
    if (!found) {
      throw new StartupError("Keel's server is not installed yet.", INSTALL);
    }
    return found;
  }

  private async recoverFromCrash(): Promise<void> {
    const now = Date.now();
    this.crashTimes = [...this.crashTimes.filter((time) => now - time < CRASH_WINDOW_MS), now];
    if (this.crashTimes.length < MAX_CRASHES) {
      void vscode.window.showWarningMessage("Keel's server stopped and is restarting.");
      await this.restart();
      return;
    }
    this.crashTimes = [];
    await this.replaceClient(() => {
      throw new StartupError(`Keel's server stopped ${MAX_CRASHES} times in a minute.`, SHOW_LOG);
    });
    await this.showStartupError();
  }

  private reportStartupError(error: unknown): void {
    this.startupError =
      error instanceof StartupError ? error : new StartupError(errorMessage(error), SHOW_LOG);
    this.dependencies.log.warn(this.startupError.message);
    setContext('running', false);
    this.server.setStartupError(this.startupError.message, this.startupError.fix.title);
  }

  /** Shows the startup error, if there is one, with a button that fixes it. */
  async showStartupError(): Promise<void> {
    if (this.startupError) {
      const { message, fix } = this.startupError;
      if (await vscode.window.showWarningMessage(escapeLinks(message), fix.title)) {
        await this.fixStartupError();
      }
    }
  }

  async fixStartupError(): Promise<void> {
    if (this.startupError) {
      const { command, arguments: args = [] } = this.startupError.fix;
      await vscode.commands.executeCommand(command, ...(args as unknown[]));
    }
  }
}

/**
 * Reads the user's value only. The server trusts these settings, so a workspace must not set them.
 */
function userSetting(name: 'path' | 'settings'): unknown {
  return vscode.workspace.getConfiguration('keel').inspect(name)?.globalValue;
}

/**
 * Requests open `keel:` documents again, because a new server updates only those that it has
 * served.
 */
function reloadServerDocuments(client: KeelClient): void {
  const providers = client.getFeature(TextDocumentContentRequest.method)?.getProviders() ?? [];
  for (const { scheme, onDidChangeEmitter } of providers) {
    for (const { uri } of vscode.workspace.textDocuments) {
      if (uri.scheme === scheme) {
        onDidChangeEmitter.fire(uri);
      }
    }
  }
}

// The extension's entry point: creates its parts and registers their commands.
import * as vscode from 'vscode';
import { registerChat } from './chat';
import { registerConversationCommands } from './pickers/conversation';
import { registerModelPickers } from './pickers/models';
import { registerPermissions } from './pickers/permissions';
import { registerSessions } from './pickers/sessions';
import { registerDecorations } from './review/decorations';
import { registerInlineEdits } from './review/inlineEdits';
import { PendingChanges } from './review/pendingChanges';
import { registerReview } from './review/review';
import { Server } from './server';
import { ApiKeyStore, connect } from './setup/connect';
import { Installer } from './setup/installer';
import { registerStatusBar } from './statusBar';
import { Supervisor } from './supervisor';
import { registerCommands } from './utils';

let supervisor: Supervisor | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel('Keel', { log: true });
  const server = new Server();
  const installer = new Installer(context, log);
  const keys = new ApiKeyStore(context.secrets);
  const changes = new PendingChanges(context, server);
  const activeSupervisor = (supervisor = new Supervisor(context, server, { installer, keys, log }));
  const restart = async () => {
    await activeSupervisor.restart();
    void activeSupervisor.showStartupError();
  };

  registerChat(context, server, changes);
  registerStatusBar(context, server);
  registerSessions(context, server);
  registerModelPickers(context, server);
  registerConversationCommands(context, server);
  registerPermissions(context, server);
  registerReview(context, server, changes);
  registerDecorations(context, changes);
  registerInlineEdits(context, server, changes);
  registerCommands(context, {
    restart,
    install: async () => {
      await installer.install();
      await restart();
    },
    connect: () => connect(server, keys, restart),
    showStartupError: () => activeSupervisor.showStartupError(),
    fixStartupError: () => activeSupervisor.fixStartupError(),
    showLog: () => {
      log.show();
    },
  });

  void activeSupervisor.startOnActivation();
}

export async function deactivate(): Promise<void> {
  await supervisor?.stop();
}

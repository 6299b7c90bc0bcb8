import * as vscode from 'vscode';
import { registerChat } from './chat';
import { registerCommands } from './commands';
import { registerChoices } from './pickers/choices';
import { registerPermissions } from './pickers/permissions';
import { registerSessions } from './pickers/sessions';
import { registerTurns } from './pickers/turns';
import { registerActions } from './review/actions';
import { registerDecorations } from './review/decorations';
import { Hunks } from './review/hunks';
import { registerReview } from './review/review';
import { Server } from './server';
import { connect } from './setup/connect';
import { Installer } from './setup/installer';
import { Keys } from './setup/keys';
import { registerStatusBar } from './statusBar';
import { Supervisor } from './supervisor';

let supervisor: Supervisor | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel('Keel', { log: true });
  const server = new Server();
  const installer = new Installer(context, log);
  const keys = new Keys(context.secrets);
  const hunks = new Hunks(context, server);
  const keeper = (supervisor = new Supervisor(context, server, { installer, keys, log }));
  const restart = async () => {
    await keeper.restart();
    void keeper.explainTrouble();
  };

  registerChat(context, server, hunks);
  registerStatusBar(context, server);
  registerSessions(context, server);
  registerChoices(context, server);
  registerTurns(context, server);
  registerPermissions(context, server);
  registerReview(context, server, hunks);
  registerDecorations(context, hunks);
  registerActions(context, server, hunks);
  registerCommands(context, {
    restart,
    install: async () => {
      await installer.install();
      await restart();
    },
    connect: () => connect(server, keys, restart),
    explainTrouble: () => keeper.explainTrouble(),
    fixTrouble: () => keeper.fixTrouble(),
    showLog: () => {
      log.show();
    },
  });

  void keeper.begin();
}

export async function deactivate(): Promise<void> {
  await supervisor?.stop();
}

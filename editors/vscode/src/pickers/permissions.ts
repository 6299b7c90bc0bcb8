// Commands that manage saved approvals, auto-approve and project trust.
import * as vscode from 'vscode';
import type { Server } from '../server';
import { activeFileEditor, escapeIcons, registerCommands } from '../utils';

export function registerPermissions(context: vscode.ExtensionContext, server: Server): void {
  registerCommands(context, {
    approvals: () => pickApproval(server),
    trust: () => server.run('keel.trust', { uri: activeFileEditor()?.document.uri.toString() }),
  });
}

async function pickApproval(server: Server): Promise<void> {
  const target = {
    session: server.status?.session,
    uri: activeFileEditor()?.document.uri.toString(),
  };
  const { session, approvals } = await server.run('keel.approvals', target);
  const items = approvals.map(({ id, scope, description }) => ({
    label: `$(trash) ${escapeIcons(description)}`,
    description: `for this ${scope}`,
    run: () => server.run('keel.removeApproval', { id, session: session ?? undefined }),
  }));
  const on = !server.status?.unasked;
  const toggle = {
    label: on ? '$(unlock) Auto-approve commands…' : '$(lock) Turn off auto-approve',
    description: 'in this session',
    run: async () =>
      (!on || (await confirmAutoApprove())) && server.run('keel.unasked', { ...target, on }),
  };
  const item = await vscode.window.showQuickPick([...items, toggle], {
    title: 'Approvals',
    placeHolder: items.length ? 'Choose an approval to remove it' : 'No saved approvals',
  });
  await item?.run();
}

async function confirmAutoApprove(): Promise<boolean> {
  const question = 'Auto-approve commands in this session?';
  const detail =
    'In the sandbox, they may then reach any host and local port. Secrets and full access still ' +
    'ask. With no sandbox, they run with your permissions. Deny rules still apply.';
  return !!(await vscode.window.showWarningMessage(
    question,
    { modal: true, detail },
    'Auto-approve',
  ));
}

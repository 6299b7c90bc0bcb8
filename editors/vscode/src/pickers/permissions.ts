// What may run without a question: approvals, the switch for unasked commands, and trust.
import * as vscode from 'vscode';
import { fileEditor, literal, registerCommands } from '../commands';
import type { Server } from '../server';

interface Approvals {
  session: string | null;
  approvals: { id: number; scope: string; permission: string; pattern: string }[];
}

export function registerPermissions(context: vscode.ExtensionContext, server: Server): void {
  registerCommands(context, {
    approvals: () => pickApproval(server),
    trust: () => server.run('keel.trust', { uri: fileEditor()?.document.uri.toString() }),
  });
}

async function pickApproval(server: Server): Promise<void> {
  const where = { session: server.status?.session, uri: fileEditor()?.document.uri.toString() };
  const { session, approvals } = await server.run<Approvals>('keel.approvals', where);
  const rows = approvals.map(({ id, scope, permission, pattern }) => ({
    label: `$(trash) ${literal(pattern)}`,
    description: `${permission}, for this ${scope}`,
    run: () => server.run('keel.removeApproval', { id, session }),
  }));
  const on = !server.status?.unasked;
  const toggle = {
    label: on ? '$(unlock) Run commands unasked…' : '$(lock) Ask before commands again',
    description: 'in this session',
    run: async () =>
      (!on || (await confirmsUnasked())) && server.run('keel.unasked', { ...where, on }),
  };
  const row = await vscode.window.showQuickPick([...rows, toggle], {
    title: 'Approvals',
    placeHolder: rows.length ? 'Choose a pattern to remove it' : 'You have allowed no patterns',
  });
  await row?.run();
}

async function confirmsUnasked(): Promise<boolean> {
  const question = 'Let this session run commands without a question?';
  const detail = 'They run as you, and are not sandboxed. Your deny rules still hold.';
  return !!(await vscode.window.showWarningMessage(
    question,
    { modal: true, detail },
    'Run Unasked',
  ));
}

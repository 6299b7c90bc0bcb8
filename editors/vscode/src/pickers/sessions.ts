// The session picker: it searches, opens, renames, forks and deletes.
import * as vscode from 'vscode';
import { fileEditor, literal, registerCommands, runCommand } from '../commands';
import { type Server, unlessShown } from '../server';

interface Session {
  session: string;
  title: string;
  /** In seconds since 1970. */
  updated: number;
  current: boolean;
  excerpt?: string;
}

interface Row extends vscode.QuickPickItem {
  found: Session;
}

interface Button extends vscode.QuickInputButton {
  run: (server: Server, found: Session) => Promise<void>;
}

const BUTTONS: Button[] = [
  { iconPath: new vscode.ThemeIcon('edit'), tooltip: 'Rename', run: rename },
  { iconPath: new vscode.ThemeIcon('repo-forked'), tooltip: 'Fork', run: fork },
  { iconPath: new vscode.ThemeIcon('trash'), tooltip: 'Delete', run: remove },
];

export function registerSessions(context: vscode.ExtensionContext, server: Server): void {
  registerCommands(context, {
    newSession: async () => {
      await server.run('keel.newSession', { uri: fileEditor()?.document.uri.toString() });
      await runCommand('focusChat');
    },
    pickSession: () => pickSession(server),
  });
}

async function pickSession(server: Server): Promise<void> {
  const uri = fileEditor()?.document.uri.toString();
  const picker = vscode.window.createQuickPick<Row>();
  picker.title = 'Sessions';
  picker.placeholder = 'Search titles, prompts and replies';

  const list = async () => {
    const text = picker.value;
    picker.busy = true;
    const found = await (text.trim()
      ? server.run<Session[]>('keel.searchSessions', { text, uri })
      : server.run<Session[]>('keel.sessions', { uri }));
    if (text === picker.value) {
      picker.items = found.map(rowOf);
      picker.busy = false;
    }
  };
  picker.onDidChangeValue(() => unlessShown(list()));
  picker.onDidAccept(async () => {
    const [row] = picker.selectedItems;
    if (row) {
      picker.hide();
      await unlessShown(open(server, 'keel.openSession', row.found));
    }
  });
  picker.onDidTriggerItemButton(async ({ button, item }) => {
    picker.hide();
    await unlessShown((button as Button).run(server, item.found));
  });
  picker.onDidHide(() => {
    picker.dispose();
  });
  picker.show();
  await list();
}

function rowOf(found: Session): Row {
  const time = new Date(found.updated * 1000);
  return {
    label: `$(${found.current ? 'check' : 'blank'}) ${literal(found.title) || 'Untitled'}`,
    description: time.toLocaleString(vscode.env.language, {
      dateStyle: 'medium',
      timeStyle: 'short',
    }),
    detail: found.excerpt && literal(found.excerpt),
    alwaysShow: true, // The server has searched more than the label.
    buttons: BUTTONS,
    found,
  };
}

async function open(server: Server, command: string, { session }: Session): Promise<void> {
  await server.run(command, { session });
  await runCommand('focusChat');
}

function fork(server: Server, found: Session): Promise<void> {
  return open(server, 'keel.forkSession', found);
}

async function rename(server: Server, { session, title: value }: Session): Promise<void> {
  const title = await vscode.window.showInputBox({ title: 'Rename the session', value });
  if (title) {
    await server.run('keel.renameSession', { session, title });
  }
  await pickSession(server);
}

async function remove(server: Server, { session, title }: Session): Promise<void> {
  const detail = 'This cannot be undone. Your files stay as they are.';
  if (
    await vscode.window.showWarningMessage(`Delete “${title}”?`, { modal: true, detail }, 'Delete')
  ) {
    await server.run('keel.deleteSession', { session });
  }
  await pickSession(server);
}

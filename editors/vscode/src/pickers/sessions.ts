// The session picker, which can search, open, rename, fork and delete sessions.
import * as vscode from 'vscode';
import type { SessionSummary } from '../protocol';
import { ignoreReportedError, type Server } from '../server';
import { activeFileEditor, escapeIcons, registerCommands, runCommand } from '../utils';

interface SessionItem extends vscode.QuickPickItem {
  info: SessionSummary;
}

interface SessionButton extends vscode.QuickInputButton {
  run: (server: Server, info: SessionSummary) => Promise<void>;
}

const SESSION_BUTTONS: SessionButton[] = [
  { iconPath: new vscode.ThemeIcon('edit'), tooltip: 'Rename', run: rename },
  { iconPath: new vscode.ThemeIcon('repo-forked'), tooltip: 'Fork', run: fork },
  { iconPath: new vscode.ThemeIcon('trash'), tooltip: 'Delete', run: confirmAndDelete },
];

export function registerSessions(context: vscode.ExtensionContext, server: Server): void {
  registerCommands(context, {
    newSession: async () => {
      await server.run('keel.newSession', { uri: activeFileEditor()?.document.uri.toString() });
      await runCommand('focusChat');
    },
    pickSession: () => pickSession(server),
  });
}

async function pickSession(server: Server): Promise<void> {
  const uri = activeFileEditor()?.document.uri.toString();
  const picker = vscode.window.createQuickPick<SessionItem>();
  picker.title = 'Sessions';
  picker.placeholder = 'Search titles, prompts and replies';

  const refresh = async () => {
    const text = picker.value;
    picker.busy = true;
    const sessions = await (text.trim()
      ? server.run('keel.searchSessions', { text, uri })
      : server.run('keel.sessions', { uri }));
    if (text === picker.value) {
      picker.items = sessions.map(toItem);
      picker.busy = false;
    }
  };
  picker.onDidChangeValue(() => ignoreReportedError(refresh()));
  picker.onDidAccept(async () => {
    const [item] = picker.selectedItems;
    if (item) {
      picker.hide();
      await ignoreReportedError(open(server, 'keel.openSession', item.info));
    }
  });
  picker.onDidTriggerItemButton(async ({ button, item }) => {
    picker.hide();
    await ignoreReportedError((button as SessionButton).run(server, item.info));
  });
  picker.onDidHide(() => {
    picker.dispose();
  });
  picker.show();
  await refresh();
}

function toItem(info: SessionSummary): SessionItem {
  const time = new Date(info.updated * 1000);
  return {
    label: `$(${info.current ? 'check' : 'blank'}) ${escapeIcons(info.title) || 'Untitled'}`,
    description: time.toLocaleString(vscode.env.language, {
      dateStyle: 'medium',
      timeStyle: 'short',
    }),
    detail: info.excerpt && escapeIcons(info.excerpt),
    alwaysShow: true, // The server's search also matches text that is not in the label.
    buttons: SESSION_BUTTONS,
    info,
  };
}

async function open(
  server: Server,
  command: 'keel.openSession' | 'keel.forkSession',
  { session }: SessionSummary,
): Promise<void> {
  await server.run(command, { session });
  await runCommand('focusChat');
}

function fork(server: Server, info: SessionSummary): Promise<void> {
  return open(server, 'keel.forkSession', info);
}

async function rename(server: Server, { session, title: value }: SessionSummary): Promise<void> {
  const title = await vscode.window.showInputBox({ title: 'Rename the session', value });
  if (title) {
    await server.run('keel.renameSession', { session, title });
  }
  await pickSession(server);
}

async function confirmAndDelete(server: Server, { session, title }: SessionSummary): Promise<void> {
  const detail = 'This cannot be undone. Your files are not affected.';
  if (
    await vscode.window.showWarningMessage(`Delete “${title}”?`, { modal: true, detail }, 'Delete')
  ) {
    await server.run('keel.deleteSession', { session });
  }
  await pickSession(server);
}

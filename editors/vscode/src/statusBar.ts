import * as vscode from 'vscode';
import { literal, setContext } from './commands';
import type { Status } from './protocol';
import type { Server } from './server';

interface Look {
  text: string;
  tooltip?: string;
  command?: string;
  needsUser?: boolean;
}

export function registerStatusBar(context: vscode.ExtensionContext, server: Server): void {
  const item = vscode.window.createStatusBarItem('status', vscode.StatusBarAlignment.Right, 100);
  item.name = 'Keel';
  const update = () => {
    const { status, trouble } = server;
    const look = trouble ? ofTrouble(trouble) : ofStatus(status);
    item.text = look.text;
    item.tooltip = look.tooltip;
    item.command = `keel.ui.${look.command ?? 'focusChat'}`;
    item.backgroundColor = look.needsUser
      ? new vscode.ThemeColor('statusBarItem.warningBackground')
      : undefined;
    setContext('busy', server.isBusy);
  };
  update();
  item.show();
  context.subscriptions.push(item, server.onStatus(update), server.onTrouble(update));
}

function ofTrouble(trouble: string): Look {
  return { text: '$(circle-slash) Keel', tooltip: trouble, command: 'explainTrouble' };
}

function ofStatus(status: Status | undefined): Look {
  if (!status) {
    return { text: '$(loading~spin) Keel', tooltip: 'Keel is starting' };
  }
  if (status.problem?.kind === 'key') {
    const tooltip = status.problem.message;
    return { text: '$(key) Keel: connect a model', tooltip, command: 'connect' };
  }
  if (status.problem) {
    const tooltip = status.problem.message;
    return { text: '$(warning) Keel: check the settings', tooltip, needsUser: true };
  }
  const tooltip = [
    status.title,
    [status.agent, status.model, status.effort].filter(Boolean).join(' · '),
    status.usage,
    status.jobs && `Background jobs: ${status.jobs}`,
    status.unasked && 'Commands run without a question',
  ]
    .filter(Boolean)
    .join('\n');
  if (status.state === 'waiting') {
    return { text: '$(bell-dot) Keel: waiting for you', tooltip, needsUser: true };
  }
  if (status.state === 'working' || status.others) {
    const activity = literal(status.activity ?? 'working').slice(0, 40);
    return { text: `$(loading~spin) Keel: ${activity}`, tooltip };
  }
  const summary = [status.model?.split('/').at(-1), status.usage].filter(Boolean).join(' · ');
  return { text: `${status.unasked ? '$(unlock) ' : ''}Keel: ${literal(summary)}`, tooltip };
}

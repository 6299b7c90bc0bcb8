// The status bar item, which shows what Keel is doing or else the model and its usage.
import * as vscode from 'vscode';
import type { Status } from './protocol';
import type { Server } from './server';
import { escapeIcons, setContext } from './utils';

interface Appearance {
  text: string;
  tooltip?: string;
  command?: string;
  needsAttention?: boolean;
}

export function registerStatusBar(context: vscode.ExtensionContext, server: Server): void {
  const item = vscode.window.createStatusBarItem('status', vscode.StatusBarAlignment.Right, 100);
  item.name = 'Keel';
  const update = () => {
    const { status, startupError } = server;
    const appearance = startupError ? errorAppearance(startupError) : statusAppearance(status);
    item.text = appearance.text;
    item.tooltip = appearance.tooltip;
    item.command = `keel.ui.${appearance.command ?? 'focusChat'}`;
    item.backgroundColor = appearance.needsAttention
      ? new vscode.ThemeColor('statusBarItem.warningBackground')
      : undefined;
    setContext('busy', server.isBusy);
    setContext('canRetry', status?.canRetry === true);
  };
  update();
  item.show();
  context.subscriptions.push(item, server.onStatus(update), server.onStartupError(update));
}

function errorAppearance(startupError: string): Appearance {
  return { text: '$(circle-slash) Keel', tooltip: startupError, command: 'showStartupError' };
}

function statusAppearance(status: Status | undefined): Appearance {
  if (!status) {
    return { text: '$(loading~spin) Keel', tooltip: 'Keel is starting' };
  }
  if (status.problem?.kind === 'key') {
    const tooltip = status.problem.message;
    return { text: '$(key) Keel: connect a model', tooltip, command: 'connect' };
  }
  if (status.problem) {
    const tooltip = status.problem.message;
    return { text: '$(warning) Keel: check the settings', tooltip, needsAttention: true };
  }
  const tooltip = [
    status.title,
    [status.agent, status.model, status.effort].filter(Boolean).join(' · '),
    status.usage,
    status.jobs && `Background jobs: ${status.jobs}`,
    status.sandbox && `Sandbox: ${status.sandbox}`,
    status.sandboxProblem,
    status.unasked && 'Commands are auto-approved',
  ]
    .filter(Boolean)
    .join('\n');
  if (status.state === 'waiting') {
    return { text: '$(bell-dot) Keel: waiting for you', tooltip, needsAttention: true };
  }
  if (status.state === 'working' || status.others) {
    const activity = escapeIcons(status.activity ?? 'working').slice(0, 40);
    return { text: `$(loading~spin) Keel: ${activity}`, tooltip };
  }
  const summary = [status.model?.split('/').at(-1), status.usage].filter(Boolean).join(' · ');
  return { text: `${status.unasked ? '$(unlock) ' : ''}Keel: ${escapeIcons(summary)}`, tooltip };
}

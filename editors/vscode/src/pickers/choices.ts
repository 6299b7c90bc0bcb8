// The pickers for model, reasoning effort and agent.
import * as vscode from 'vscode';
import { literal, registerCommands, runCommand } from '../commands';
import type { Choice } from '../protocol';
import type { Server } from '../server';

type Subject = 'model' | 'effort' | 'agent';

interface Row extends vscode.QuickPickItem {
  value: () => PromiseLike<string | undefined> | string;
}

const TITLES = { model: 'Model', effort: 'Reasoning effort', agent: 'Agent' };

export function registerChoices(context: vscode.ExtensionContext, server: Server): void {
  registerCommands(context, {
    pickModel: () => pick(server, 'model', OTHER_MODELS),
    pickEffort: () => pick(server, 'effort'),
    pickAgent: () => pick(server, 'agent'),
  });
}

export function askForModel(provider = ''): Thenable<string | undefined> {
  const value = provider && `${provider}/`;
  return vscode.window.showInputBox({
    title: 'Model',
    prompt: 'Name it as provider/id, such as ollama/qwen3.',
    value,
    valueSelection: [value.length, value.length],
    ignoreFocusOut: true,
    validateInput: (text) =>
      text === value || /^\S+\/\S/.test(text) ? undefined : 'It needs the form provider/id.',
  });
}

const OTHER_MODELS: Row[] = [
  { label: '$(edit) Another model…', alwaysShow: true, value: () => askForModel() },
  {
    label: '$(plug) Connect a provider…',
    alwaysShow: true,
    value: () => runCommand('connect').then(() => undefined),
  },
];

async function pick(server: Server, subject: Subject, more: Row[] = []): Promise<void> {
  const choices = await server.run<Choice[]>('keel.choices', { of: subject });
  if (choices.length + more.length === 0) {
    void vscode.window.showInformationMessage(`${TITLES[subject]}: there is nothing to choose.`);
    return;
  }
  const rows = choices.map(({ value, detail = '', current }) => ({
    label: `$(${current ? 'check' : 'blank'}) ${literal(value)}`,
    description: literal(detail),
    value: () => value,
  }));
  const row = await vscode.window.showQuickPick<Row>([...rows, ...more], {
    title: TITLES[subject],
    placeHolder: 'It holds from the next prompt on',
  });
  const value = await row?.value();
  if (value) {
    await server.run('keel.choose', { [subject]: value });
  }
}

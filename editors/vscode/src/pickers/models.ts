// The pickers for the model, the reasoning effort and the agent.
import * as vscode from 'vscode';
import type { ChoicesParams } from '../protocol';
import type { Server } from '../server';
import { escapeIcons, registerCommands, runCommand } from '../utils';

type Setting = ChoicesParams['of'];

interface ChoiceItem extends vscode.QuickPickItem {
  value: () => PromiseLike<string | undefined> | string;
}

const TITLES = { model: 'Model', effort: 'Reasoning effort', agent: 'Agent' };

export function registerModelPickers(context: vscode.ExtensionContext, server: Server): void {
  registerCommands(context, {
    pickModel: () => pick(server, 'model', EXTRA_MODEL_ITEMS),
    pickEffort: () => pick(server, 'effort'),
    pickAgent: () => pick(server, 'agent'),
  });
}

export function askForModel(provider = ''): Thenable<string | undefined> {
  const value = provider && `${provider}/`;
  return vscode.window.showInputBox({
    title: 'Model',
    prompt: 'Enter provider/id, for example ollama/qwen3.',
    value,
    valueSelection: [value.length, value.length],
    ignoreFocusOut: true,
    validateInput: (text) =>
      text === value || /^\S+\/\S/.test(text) ? undefined : 'Use the form provider/id.',
  });
}

const EXTRA_MODEL_ITEMS: ChoiceItem[] = [
  { label: '$(edit) Another model…', alwaysShow: true, value: () => askForModel() },
  {
    label: '$(plug) Connect a provider…',
    alwaysShow: true,
    value: () => runCommand('connect').then(() => undefined),
  },
];

async function pick(
  server: Server,
  setting: Setting,
  extraItems: ChoiceItem[] = [],
): Promise<void> {
  const choices = await server.run('keel.choices', { of: setting });
  if (choices.length + extraItems.length === 0) {
    void vscode.window.showInformationMessage(`${TITLES[setting]}: no options are available.`);
    return;
  }
  const items = choices.map(({ value, detail, current }) => ({
    label: `$(${current ? 'check' : 'blank'}) ${escapeIcons(value)}`,
    description: escapeIcons(detail),
    value: () => value,
  }));
  const item = await vscode.window.showQuickPick<ChoiceItem>([...items, ...extraItems], {
    title: TITLES[setting],
    placeHolder: 'Applies from the next prompt',
  });
  const value = await item?.value();
  if (value) {
    await server.run('keel.choose', { [setting]: value });
  }
}

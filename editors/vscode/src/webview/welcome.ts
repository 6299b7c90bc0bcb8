// What the page shows before there is a conversation, or while there cannot be one.

import type { Status } from '../protocol';
import { button, make, withCode } from './dom';
import { ask, pressing } from './host';
import { icon } from './icons';

const TIPS = [
  ['@', 'mentions a file or a folder'],
  ['/', 'runs a command or a skill'],
  ['↑', 'recalls an earlier prompt'],
];

export function welcome(): HTMLElement {
  const tips = TIPS.map(([key, use]) => make('li', {}, make('kbd', {}, key), use));
  return make(
    'div',
    'welcome',
    icon('keel'),
    make('h1', {}, 'What shall we work on?'),
    make(
      'p',
      'faint',
      'Keel sees your files as they are in the editor. You can review and undo its edits.',
    ),
    make('ul', 'faint', ...tips),
    button('link', 'Go on with an earlier session', pressing('pickSession')),
  );
}

/** Why no prompt can run, and the way out. */
export function obstacle(
  status?: Status,
  trouble?: string,
  remedy?: string,
): HTMLElement | undefined {
  if (trouble) {
    const fix = button('primary', remedy, pressing('fixTrouble'));
    const again = button('secondary', 'Try again', pressing('restart'));
    return card("Keel's server is not running", trouble, fix, again);
  }
  if (!status?.problem) return undefined;
  const { kind, message } = status.problem;
  if (kind === 'key') {
    const connect = button('primary', 'Connect a model', pressing('connect'));
    return card('Keel needs a model', message, connect);
  }
  const place = /^.+?:\d+(?=: )/.exec(message)?.[0];
  const open = place ? [button('primary', 'Open the file', () => ask('open', place))] : [];
  const again = button(place ? 'secondary' : 'primary', 'Try again', pressing('restart'));
  return card('The settings need a fix', message, ...open, again);
}

function card(title: string, reason: string, ...buttons: HTMLElement[]): HTMLElement {
  return make(
    'section',
    { className: 'card', role: 'alert' },
    make('strong', {}, title),
    make('div', 'words', ...withCode(reason)),
    make('div', 'choices', ...buttons),
  );
}

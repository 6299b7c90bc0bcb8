// The welcome screen of an empty chat, and the card that says why Keel cannot run yet.
import type { Status } from '../protocol';
import { button, createElement, renderInlineCode } from './dom';
import { commandHandler, request } from './host';
import { icon } from './icons';

const TIPS = [
  ['@', 'mentions a file or a folder'],
  ['/', 'runs a command or a skill'],
  ['↑', 'recalls an earlier prompt'],
];

export function welcomeScreen(): HTMLElement {
  const tips = TIPS.map(([key, description]) =>
    createElement('li', {}, createElement('kbd', {}, key), description),
  );
  return createElement(
    'div',
    'welcome',
    icon('keel'),
    createElement('h1', {}, 'What shall we work on?'),
    createElement(
      'p',
      'muted',
      'Keel sees your files as they are in the editor. You can review and undo what its edits and commands change.',
    ),
    createElement('ul', 'muted', ...tips),
    button('link', 'Resume an earlier session', commandHandler('pickSession')),
  );
}

/** Returns a card with the problem that blocks prompts and a button to fix it, if there is one. */
export function setupCard(
  status?: Status,
  startupError?: string,
  fixTitle?: string,
): HTMLElement | undefined {
  if (startupError) {
    const fix = button('primary', fixTitle, commandHandler('fixStartupError'));
    const retry = button('secondary', 'Try again', commandHandler('restart'));
    return card("Keel's server is not running", startupError, fix, retry);
  }
  if (!status?.problem) return undefined;
  const { kind, message } = status.problem;
  if (kind === 'key') {
    const connect = button('primary', 'Connect a model', commandHandler('connect'));
    return card('Keel needs a model', message, connect);
  }
  const location = /^.+?:\d+(?=: )/.exec(message)?.[0];
  const open = location
    ? [button('primary', 'Open the file', () => request('openLocation', location))]
    : [];
  const retry = button(location ? 'secondary' : 'primary', 'Try again', commandHandler('restart'));
  return card('The settings have an error', message, ...open, retry);
}

function card(title: string, reason: string, ...buttons: HTMLElement[]): HTMLElement {
  return createElement(
    'section',
    { className: 'card', role: 'alert' },
    createElement('strong', {}, title),
    createElement('div', 'wrapped', ...renderInlineCode(reason)),
    createElement('div', 'choices', ...buttons),
  );
}

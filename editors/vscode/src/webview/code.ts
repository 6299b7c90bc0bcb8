import { button, fill, make } from './dom';
import { ask } from './host';
import { icon } from './icons';

/** A block of code in a reply. */
export function codeBlock(code: Element, language: string): HTMLElement {
  const text = code.textContent.replace(/\n$/, '');
  const copy = button('tool', icon('copy'), copied, 'Copy code');
  async function copied(): Promise<void> {
    if (!(await ask('copy', text))) return;
    fill(copy, icon('check'));
    setTimeout(fill, 1500, copy, icon('copy'));
  }
  const body = language === 'diff' ? diff(text) : make('pre', { tabIndex: 0 }, ...code.childNodes);
  return make('div', 'code', make('header', {}, make('span', {}, language), copy), body);
}

export function plain(text: string): HTMLElement {
  return make('pre', { tabIndex: 0 }, text);
}

/** Every character of a unified diff, with each line coloured by its kind. */
export function diff(text: string): HTMLElement {
  const lines = text.split(/(?<=\n)/);
  // In a hunk, `--- a` is the removal of the line `-- a`.
  const firstHunk = lines.findIndex((line) => line.startsWith('@@'));
  const rows = lines.map((line, at) => make('span', at < firstHunk ? 'faint' : kind(line), line));
  const element = make('pre', { className: 'diff', tabIndex: 0 });
  for (const row of rows) element.append(row);
  return element;
}

function kind(line: string): string {
  if (line.startsWith('@@')) return 'faint';
  if (line.startsWith('+')) return 'added';
  return line.startsWith('-') ? 'removed' : '';
}

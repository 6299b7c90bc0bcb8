// Renders code blocks, command output and diffs.
import highlighter from 'highlight.js/lib/common';
import { button, createElement, setChildren } from './dom';
import { request } from './host';
import { icon } from './icons';

/** Renders a fenced code block with a header and a copy button. */
export function codeBlock(code: Element, language: string): HTMLElement {
  const text = code.textContent.replace(/\n$/, '');
  const copyButton = button('icon-button', icon('copy'), copyToClipboard, 'Copy code');
  async function copyToClipboard(): Promise<void> {
    if (!(await request('copy', text))) return;
    setChildren(copyButton, icon('check'));
    setTimeout(setChildren, 1500, copyButton, icon('copy'));
  }
  const body =
    language === 'diff'
      ? diffBlock(text)
      : createElement('pre', { tabIndex: 0 }, ...code.childNodes);
  return createElement(
    'div',
    'code',
    createElement('header', {}, createElement('span', {}, language), copyButton),
    body,
  );
}

export function plainBlock(text: string): HTMLElement {
  return createElement('pre', { tabIndex: 0 }, text);
}

/** Renders a unified diff in full, and colours each line by its kind. */
export function diffBlock(text: string): HTMLElement {
  const lines = text.split(/(?<=\n)/);
  // Only lines before the first hunk are file headers. Later, `--- a` removes the line `-- a`.
  const firstHunk = lines.findIndex((line) => line.startsWith('@@'));
  const rows = lines.map((line, index) =>
    createElement('span', index < firstHunk ? 'muted' : diffLineClass(line), line),
  );
  const element = createElement('pre', { className: 'diff', tabIndex: 0 });
  for (const row of rows) element.append(row);
  return element;
}

function diffLineClass(line: string): string {
  if (line.startsWith('@@')) return 'muted';
  if (line.startsWith('+')) return 'added';
  return line.startsWith('-') ? 'removed' : '';
}

/** A block is highlighted again for every streamed chunk, so longer ones are left plain. */
const MAX_HIGHLIGHT_LENGTH = 20_000;

/** Returns highlighted HTML, or an empty string if the code should stay plain. */
export function highlightCode(code: string, language: string): string {
  if (code.length > MAX_HIGHLIGHT_LENGTH || !highlighter.getLanguage(language)) return '';
  return highlighter.highlight(code, { language, ignoreIllegals: true }).value;
}

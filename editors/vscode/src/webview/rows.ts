// How each kind of item looks.

import type { Item } from '../protocol';
import { diff, plain } from './code';
import { button, counts, fill, make, withCode } from './dom';
import { ask } from './host';
import { type Icon, icon } from './icons';
import { showMarkdown } from './markdown';

export interface Row {
  kind: Item['kind'];
  element: HTMLElement;
  show(item: Item): void;
}

const STATUS_ICONS: Record<string, Icon> = {
  waiting: 'clock',
  running: 'spinner',
  done: 'check',
  failed: 'cross',
  refused: 'refused',
  held: 'clock',
  cancelled: 'refused',
  pending: 'ring',
  in_progress: 'started',
  completed: 'check',
};

export function makeRow(kind: Item['kind'], index: number): Row {
  const element = make('div', `item ${kind}`);
  return { kind, element, show: painter(kind, element, index) };
}

export function todoLine(text: string, status = 'pending'): HTMLElement {
  return make('div', `todo-line ${status}`, statusIcon(status), make('span', {}, text));
}

function painter(kind: Item['kind'], element: HTMLElement, index: number): Row['show'] {
  switch (kind) {
    case 'prompt':
      return (item) => {
        showPrompt(element, item);
      };
    case 'text':
      element.classList.add('markdown');
      return (item) => {
        showMarkdown(element, item.text ?? '');
      };
    case 'todo':
      return (item) => {
        fill(element, todoLine(item.text ?? '', item.status));
      };
    case 'warning':
    case 'failure':
      return ({ text = '', labels = [] }) => {
        const causes = labels.map((label) => make('div', 'faint', ...withCode(label)));
        fill(element, icon('warning', kind), make('div', {}, ...withCode(text), ...causes));
      };
    default:
      return folding(element, index);
  }
}

function showPrompt(element: HTMLElement, item: Item): void {
  const { text, labels = [], status, position, pinned } = item;
  const pinning = pinned ? 'Unpin' : 'Pin, to keep it word for word';
  const steering = status === 'steering';
  const chips = labels.map((label) => make('span', 'chip', make('span', 'clipped', label)));
  const tools = position !== undefined && [
    !steering && button('tool', icon('rewind'), () => ask('rewind', position), 'Rewind to here'),
    button('tool', icon('pin'), () => ask('pin', position, !pinned), pinning),
  ];
  fill(
    element,
    steering && make('div', 'faint small', 'Sent while Keel was working'),
    pinned && make('div', 'faint small', 'Pinned'),
    make('div', 'words', text),
    chips.length > 0 && make('div', 'chips', ...chips),
    tools && make('div', 'tools', ...tools),
  );
}

/** One line that opens. What is behind it is made, or fetched, only while it is open. */
function folding(element: HTMLElement, index: number): Row['show'] {
  const body = make('div', { className: 'body', hidden: true });
  const markdown = make('div', 'markdown');
  const toggle = button('toggle', [], () => {
    body.hidden = !body.hidden;
    show(current);
  });
  const [link, causes] = [make('span'), make('div', 'causes faint')];
  element.append(make('div', 'line', toggle, link), causes, body);
  let current: Item;

  function show(item: Item): void {
    current = item;
    const { kind, link: place, labels = [] } = item;
    const opens = item.detail === true || isProse(item);
    toggle.disabled = !opens;
    toggle.ariaExpanded = opens ? String(!body.hidden) : null;
    toggle.title = isProse(item) ? '' : [item.text, ...labels].join('\n');
    element.dataset.status = item.status ?? '';
    fill(toggle, ...heading(item), opens && icon('chevron'));
    const label = item.cut ? 'Open the whole output' : 'Open';
    fill(link, place && button('tool', icon('open'), () => ask('open', place), label));
    fill(causes, kind === 'call' && labels.join('\n'));
    if (!body.hidden) void showBody(item);
  }

  async function showBody(item: Item): Promise<void> {
    const detail = isProse(item)
      ? { text: item.text ?? '', language: 'markdown' }
      : (await ask('detail', index))?.result;
    if (!detail) return;
    if (detail.language === 'markdown') {
      showMarkdown(markdown, detail.text);
      if (!markdown.isConnected) fill(body, markdown);
      return;
    }
    const { link: place, cut } = item;
    fill(
      body,
      detail.language === 'diff' ? diff(detail.text) : plain(detail.text),
      cut && place && button('link small', 'Show the whole output', () => ask('open', place)),
    );
  }

  return show;
}

function isProse({ kind }: Item): boolean {
  return kind === 'reasoning' || kind === 'summary';
}

function heading(item: Item): (Element | false)[] {
  const { kind, text = '', labels = [], status } = item;
  const words = (...parts: (Node | string)[]) => make('span', 'clipped', ...parts);
  if (kind === 'reasoning') return [icon('thought'), words('Reasoning')];
  if (kind === 'summary') return [icon('mark'), words('Summary of the messages above')];
  if (kind === 'task') return [icon('task'), words(text)];
  if (kind === 'mark')
    return [icon('mark'), words([text, labels.join(', ')].filter(Boolean).join(' · '))];
  const [tool = '', ...subject] = text.split(' ');
  const name = make('span', 'name', tool);
  return [statusIcon(status ?? 'waiting'), words(name, ` ${subject.join(' ')}`), counts(item)];
}

function statusIcon(status: string): SVGElement {
  return icon(STATUS_ICONS[status] ?? 'ring', status.replace('_', ' '));
}

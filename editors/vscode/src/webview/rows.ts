// Renders each kind of chat item.
import type { ChatItem } from '../protocol';
import { diffBlock, plainBlock } from './code';
import { button, createElement, diffStat, renderInlineCode, setChildren } from './dom';
import { request } from './host';
import { icon, type IconName } from './icons';
import { renderMarkdown } from './markdown';

/** The element for one chat item. `show` updates it in place. */
export interface Row {
  kind: ChatItem['kind'];
  element: HTMLElement;
  show(item: ChatItem): void;
}

const STATUS_ICONS: Record<string, IconName> = {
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

export function createRow(kind: ChatItem['kind'], index: number): Row {
  const element = createElement('div', `item ${kind}`);
  return { kind, element, show: createRenderer(kind, element, index) };
}

export function todoLine(text: string, status = 'pending'): HTMLElement {
  return createElement(
    'div',
    `todo-line ${status}`,
    statusIcon(status),
    createElement('span', {}, text),
  );
}

function createRenderer(kind: ChatItem['kind'], element: HTMLElement, index: number): Row['show'] {
  switch (kind) {
    case 'prompt':
      return (item) => {
        showPrompt(element, item);
      };
    case 'text':
      element.classList.add('markdown');
      return (item) => {
        renderMarkdown(element, item.text);
      };
    case 'todo':
      return (item) => {
        setChildren(element, todoLine(item.text, item.status));
      };
    case 'warning':
    case 'failure':
      return ({ text, labels = [] }) => {
        const details = labels.map((label) =>
          createElement('div', 'muted', ...renderInlineCode(label)),
        );
        setChildren(
          element,
          icon('warning', kind),
          createElement('div', {}, ...renderInlineCode(text), ...details),
        );
      };
    default:
      return collapsibleRenderer(element, index);
  }
}

function showPrompt(element: HTMLElement, item: ChatItem): void {
  const { text, labels = [], status, position, pinned } = item;
  const pinLabel = pinned ? 'Unpin' : 'Pin, so that compaction keeps it unchanged';
  const isSteering = status === 'steering';
  const chips = labels.map((label) =>
    createElement('span', 'chip', createElement('span', 'truncated', label)),
  );
  const actions = position !== undefined && [
    !isSteering &&
      button('icon-button', icon('rewind'), () => request('rewind', position), 'Rewind to here'),
    button('icon-button', icon('pin'), () => request('pin', position, !pinned), pinLabel),
  ];
  setChildren(
    element,
    isSteering && createElement('div', 'muted small', 'Sent while Keel was working'),
    pinned && createElement('div', 'muted small', 'Pinned'),
    createElement('div', 'wrapped', text),
    chips.length > 0 && createElement('div', 'chips', ...chips),
    actions && createElement('div', 'actions', ...actions),
  );
}

/** Renders a one-line heading that expands. The body is built or fetched only while expanded. */
function collapsibleRenderer(element: HTMLElement, index: number): Row['show'] {
  const body = createElement('div', { className: 'body', hidden: true });
  const markdown = createElement('div', 'markdown');
  const toggle = button('toggle', [], () => {
    body.hidden = !body.hidden;
    show(current);
  });
  const [link, details] = [createElement('span'), createElement('div', 'details muted')];
  element.append(createElement('div', 'line', toggle, link), details, body);
  let current: ChatItem;

  function show(item: ChatItem): void {
    current = item;
    const { kind, link: location, labels = [], changed = [] } = item;
    const canExpand = item.detail === true || hasInlineBody(item);
    toggle.disabled = !canExpand;
    toggle.ariaExpanded = canExpand ? String(!body.hidden) : null;
    toggle.title = hasInlineBody(item) ? '' : [item.text, ...labels].join('\n');
    element.dataset.status = item.status ?? '';
    setChildren(toggle, ...heading(item), canExpand && icon('chevron'));
    const label = item.cut ? 'Open the whole output' : 'Open';
    setChildren(
      link,
      location &&
        button('icon-button', icon('open'), () => request('openLocation', location), label),
    );
    // The heading shows an exit code, which the labels would only repeat.
    const reasons = kind === 'call' && !item.exitCode ? labels : [];
    const files = changed.length > 0 ? [`Changed ${changed.join(', ')}`] : [];
    setChildren(details, [...reasons, ...files].join('\n'));
    if (!body.hidden) void showBody(item);
  }

  async function showBody(item: ChatItem): Promise<void> {
    const detail = hasInlineBody(item)
      ? { text: item.text, language: 'markdown' }
      : (await request('detail', index))?.result;
    if (!detail) return;
    if (detail.language === 'markdown') {
      renderMarkdown(markdown, detail.text);
      if (!markdown.isConnected) setChildren(body, markdown);
      return;
    }
    const { link: location, cut } = item;
    setChildren(
      body,
      detail.language === 'diff' ? diffBlock(detail.text) : plainBlock(detail.text),
      cut &&
        location &&
        button('link small', 'Show the whole output', () => request('openLocation', location)),
    );
  }

  return show;
}

/** Returns true if the item's own text is its body, so `keel.detail` is not needed. */
function hasInlineBody({ kind }: ChatItem): boolean {
  return kind === 'reasoning' || kind === 'summary';
}

function heading(item: ChatItem): (Element | false)[] {
  const { kind, text, labels = [], status } = item;
  const title = (...parts: (Node | string)[]) => createElement('span', 'truncated', ...parts);
  if (kind === 'reasoning') return [icon('thought'), title('Reasoning')];
  if (kind === 'summary') return [icon('mark'), title('Summary of the messages above')];
  if (kind === 'task') return [icon('task'), title(text)];
  if (kind === 'mark')
    return [icon('mark'), title([text, labels.join(', ')].filter(Boolean).join(' · '))];
  const [tool = '', ...subject] = text.split(' ');
  const name = createElement('span', 'name', tool);
  const exitCode = !!item.exitCode && createElement('span', 'exit-code', `exit ${item.exitCode}`);
  return [
    statusIcon(status ?? 'waiting'),
    title(name, ` ${subject.join(' ')}`),
    diffStat(item),
    !!item.outsideSandbox && createElement('span', 'outside-sandbox', 'outside the sandbox'),
    exitCode,
  ];
}

function statusIcon(status: string): SVGElement {
  return icon(STATUS_ICONS[status] ?? 'ring', status.replace('_', ' '));
}

// The panels that display server state: progress, todos, changed files and the footer.
import type { WebviewCommand } from '../chat/messages';
import type { FileSummary } from '../chat/messages';
import type { Status } from '../protocol';
import { button, createElement, diffStat, pluralize, setChildren } from './dom';
import { commandHandler, request } from './host';
import { icon } from './icons';
import { todoLine } from './rows';

/** Shows what the running turn is doing or a button to retry it, and the queued prompts. */
export class ProgressPanel {
  private readonly activity = createElement('span', { className: 'truncated', role: 'status' });
  private readonly line = createElement('div', 'activity muted', icon('spinner'), this.activity);
  private readonly retry = button('secondary', 'Retry', commandHandler('retry'));
  private readonly queue = createElement('div');
  private shownQueue = '';
  readonly element = createElement('div', {}, this.retry, this.line, this.queue);

  show({ state, activity, canRetry, queued = [], queuedIds = [], steering = [] }: Status): void {
    const labels = { idle: '', working: activity ?? 'Working', waiting: 'Waiting for you' };
    this.line.dataset.state = state;
    if (this.activity.textContent !== labels[state]) this.activity.textContent = labels[state];
    this.retry.hidden = !canRetry;

    // The status changes often during a turn. Rebuilding the rows each time would swallow clicks.
    const queue = JSON.stringify([queuedIds, queued, steering]);
    if (queue === this.shownQueue) return;
    this.shownQueue = queue;
    setChildren(
      this.queue,
      ...queuedIds.map((id, index) => queuedRow(id, queued[index], steering.includes(index))),
    );
  }
}

function queuedRow(id: number, text: string | undefined, isSteering: boolean): HTMLElement {
  const heading = createElement(
    'div',
    'line',
    createElement('span', 'muted small spacer', isSteering ? 'Steers the next step' : 'Queued'),
    button('icon-button', icon('edit'), () => request('editQueued', id), 'Edit this prompt'),
    button('icon-button', icon('cross'), () => request('removeQueued', id), 'Remove this prompt'),
  );
  return createElement('div', 'item prompt queued', heading, createElement('div', 'wrapped', text));
}

/** A one-line summary above the input that expands to a list. */
class CollapsiblePanel {
  protected readonly list = createElement('div', { className: 'list', hidden: true });
  protected readonly heading = createElement('span', 'heading');
  readonly element: HTMLElement;

  constructor(ariaLabel: string, ...actions: HTMLElement[]) {
    const toggle = button('toggle', [icon('chevron'), this.heading], () => {
      this.list.hidden = !this.list.hidden;
      toggle.ariaExpanded = String(!this.list.hidden);
    });
    toggle.ariaExpanded = 'false';
    const line = createElement('div', 'line', toggle, ...actions);
    this.element = createElement(
      'section',
      { className: 'drawer', ariaLabel, hidden: true },
      line,
      this.list,
    );
  }
}

export class TodoPanel extends CollapsiblePanel {
  constructor() {
    super('Todo list');
  }

  show({ todos = [] }: Status): void {
    const remaining = todos.filter(
      ({ status }) => status === 'pending' || status === 'in_progress',
    );
    const next = remaining.find(({ status }) => status === 'in_progress') ?? remaining[0];
    this.element.hidden = !next;
    const count = createElement(
      'span',
      'muted',
      `${todos.length - remaining.length}/${todos.length}`,
    );
    setChildren(this.heading, count, createElement('span', 'truncated', next?.content));
    setChildren(this.list, ...todos.map(({ content, status }) => todoLine(content, status)));
  }
}

export class ChangesPanel extends CollapsiblePanel {
  constructor() {
    super(
      'Changed files',
      button('link', 'Review', commandHandler('review')),
      button('link', 'Keep', commandHandler('keepAll'), 'Keep all'),
      button('link', 'Revert', commandHandler('revertAll'), 'Revert all'),
    );
  }

  show(files: FileSummary[]): void {
    const sum = (field: 'added' | 'removed') => files.reduce((all, file) => all + file[field], 0);
    this.element.hidden = files.length === 0;
    const total = diffStat({ added: sum('added'), removed: sum('removed') });
    setChildren(
      this.heading,
      createElement('span', 'truncated', pluralize(files.length, 'file')),
      total,
    );
    const row = (file: FileSummary) =>
      button(
        'file',
        [createElement('span', `truncated ${file.kind}`, file.name), diffStat(file)],
        () => request('showDiff', file.uri),
      );
    setChildren(this.list, ...files.map(row));
  }
}

/** Shows the agent, model and effort for the next prompt, and the session's usage. */
export class Footer {
  private readonly agent = footerButton('pickAgent');
  private readonly model = footerButton('pickModel');
  private readonly effort = footerButton('pickEffort');
  private readonly jobs = footerButton('jobs');
  private readonly usage = footerButton('showContext');
  private readonly sandbox = createElement('span', 'sandbox');
  private readonly autoApprove = createElement(
    'span',
    'auto-approve',
    icon('warning'),
    'Auto-approve is on',
  );
  readonly element = createElement(
    'footer',
    {},
    createElement('div', 'settings', this.agent, this.model, this.effort),
    this.usage,
    this.jobs,
    this.sandbox,
    this.autoApprove,
  );

  show({ agent, model, effort, jobs, usage, unasked, sandbox, sandboxProblem }: Status): void {
    setFooterButton(this.agent, 'Agent', agent);
    setFooterButton(this.model, 'Model', model, model?.slice(model.indexOf('/') + 1));
    setFooterButton(
      this.effort,
      'Reasoning effort',
      model && (effort ?? 'default'),
      `${effort ?? 'default'} effort`,
    );
    setFooterButton(
      this.jobs,
      'Running in the background',
      jobs ? pluralize(jobs, 'job') : undefined,
    );
    setFooterButton(this.usage, 'Context used', usage);
    this.sandbox.hidden = !sandbox;
    this.sandbox.textContent = sandbox ? `Sandbox ${sandbox}` : '';
    this.sandbox.title = sandboxProblem ?? '';
    this.autoApprove.hidden = !unasked;
  }
}

function footerButton(command: WebviewCommand): HTMLButtonElement {
  return button('setting truncated', '', commandHandler(command));
}

function setFooterButton(
  element: HTMLElement,
  name: string,
  value: string | undefined,
  text = value,
): void {
  element.hidden = !value;
  element.textContent = text ?? '';
  element.title = element.ariaLabel = `${name}: ${value ?? ''}`;
}

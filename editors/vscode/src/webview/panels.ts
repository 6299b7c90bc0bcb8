// The parts of the page that only mirror the server's state.

import type { Button } from '../chat/messages';
import type { ChangedFile, Status } from '../protocol';
import { button, counted, counts, fill, make } from './dom';
import { ask, pressing } from './host';
import { icon } from './icons';
import { todoLine } from './rows';

/** What the turn is doing, and the prompts that wait for it. */
export class Progress {
  private readonly activity = make('span', { className: 'clipped', role: 'status' });
  private readonly line = make('div', 'activity faint', icon('spinner'), this.activity);
  private readonly queue = make('div');
  readonly element = make('div', {}, this.line, this.queue);

  show({ state, activity, queued = [], steering = [] }: Status): void {
    const words = { idle: '', working: activity ?? 'Working', waiting: 'Waiting for you' };
    this.line.dataset.state = state;
    if (this.activity.textContent !== words[state]) this.activity.textContent = words[state];
    const row = (text: string, at: number) => {
      const label = steering.includes(at) ? 'Steers the next step' : 'Queued';
      const parts = [make('div', 'faint small', label), make('div', 'words', text)];
      return make('div', 'item prompt queued', ...parts);
    };
    fill(this.queue, ...queued.map(row));
  }
}

/** A line above the input that opens to a list. */
class Drawer {
  protected readonly list = make('div', { className: 'list', hidden: true });
  protected readonly heading = make('span', 'heading');
  readonly element: HTMLElement;

  constructor(ariaLabel: string, ...actions: HTMLElement[]) {
    const toggle = button('toggle', [icon('chevron'), this.heading], () => {
      this.list.hidden = !this.list.hidden;
      toggle.ariaExpanded = String(!this.list.hidden);
    });
    toggle.ariaExpanded = 'false';
    const line = make('div', 'line', toggle, ...actions);
    this.element = make(
      'section',
      { className: 'drawer', ariaLabel, hidden: true },
      line,
      this.list,
    );
  }
}

export class Todos extends Drawer {
  constructor() {
    super('Todo list');
  }

  show({ todos = [] }: Status): void {
    const left = todos.filter(({ status }) => status === 'pending' || status === 'in_progress');
    const next = left.find(({ status }) => status === 'in_progress') ?? left[0];
    this.element.hidden = !next;
    const count = make('span', 'faint', `${todos.length - left.length}/${todos.length}`);
    fill(this.heading, count, make('span', 'clipped', next?.content));
    fill(this.list, ...todos.map(({ content, status }) => todoLine(content, status)));
  }
}

export class Changes extends Drawer {
  constructor() {
    super(
      'Changed files',
      button('link', 'Review', pressing('review')),
      button('link', 'Keep', pressing('keepAll'), 'Keep all'),
      button('link', 'Revert', pressing('revertAll'), 'Revert all'),
    );
  }

  show(files: ChangedFile[]): void {
    const sum = (of: 'added' | 'removed') => files.reduce((all, file) => all + (file[of] ?? 0), 0);
    this.element.hidden = files.length === 0;
    const total = counts({ added: sum('added'), removed: sum('removed') });
    fill(this.heading, make('span', 'clipped', counted(files.length, 'file')), total);
    const row = (file: ChangedFile) =>
      button('file', [make('span', `clipped ${file.kind}`, file.name), counts(file)], () =>
        ask('compare', file.uri),
      );
    fill(this.list, ...files.map(row));
  }
}

/** What the next prompt will use, and what the session has used. */
export class Footer {
  private readonly agent = setting('pickAgent');
  private readonly model = setting('pickModel');
  private readonly effort = setting('pickEffort');
  private readonly jobs = setting('jobs');
  private readonly usage = setting('showContext');
  private readonly unasked = make('span', 'unasked', icon('warning'), 'Commands run unasked');
  readonly element = make(
    'footer',
    {},
    make('div', 'settings', this.agent, this.model, this.effort),
    this.usage,
    this.jobs,
    this.unasked,
  );

  show({ agent, model, effort, jobs, usage, unasked }: Status): void {
    write(this.agent, 'Agent', agent);
    write(this.model, 'Model', model, model?.slice(model.indexOf('/') + 1));
    write(
      this.effort,
      'Reasoning effort',
      model && (effort ?? 'default'),
      `${effort ?? 'default'} effort`,
    );
    write(this.jobs, 'Running in the background', jobs ? counted(jobs, 'job') : undefined);
    write(this.usage, 'Context used', usage);
    this.unasked.hidden = !unasked;
  }
}

function setting(command: Button): HTMLButtonElement {
  return button('setting clipped', '', pressing(command));
}

function write(element: HTMLElement, name: string, value: string | undefined, shown = value): void {
  element.hidden = !value;
  element.textContent = shown ?? '';
  element.title = element.ariaLabel = `${name}: ${value ?? ''}`;
}

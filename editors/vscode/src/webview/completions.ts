import type { Completion } from '../protocol';
import { fill, make } from './dom';
import { ask } from './host';
import { type Icon, icon } from './icons';

const ICONS: Record<Completion['kind'], Icon> = {
  file: 'file',
  folder: 'folder',
  reference: 'open',
  command: 'command',
  skill: 'mark',
};

/** The menu for `@` and `/`. The server says what is offered, and what that replaces. */
export class Completions {
  readonly element = make('ul', { id: 'offers', role: 'listbox', ariaLabel: 'Completions' });
  private items: Completion[] = [];
  /** The text up to the cursor that the items were made for, and the end of it that they replace. */
  private typed = '';
  private replaces = '';
  private chosen = 0;
  private asked = 0;
  private refreshed = Promise.resolve();

  constructor(private readonly input: HTMLTextAreaElement) {
    input.ariaAutoComplete = 'list';
    input.setAttribute('aria-controls', this.element.id);
    input.addEventListener('input', () => {
      this.refreshed = this.refresh();
    });
    for (const event of ['blur', 'click']) input.addEventListener(event, this.close.bind(this));
    // A click must leave the focus in the input.
    this.element.addEventListener('mousedown', (event) => {
      event.preventDefault();
    });
  }

  /** Answers whether the key was for the menu. */
  handle({ key, shiftKey }: KeyboardEvent): boolean {
    if (!this.items.length || shiftKey) return false;
    if (key === 'ArrowDown') this.choose(this.chosen + 1);
    else if (key === 'ArrowUp') this.choose(this.chosen - 1);
    else if (key === 'Escape') this.close();
    else if (key === 'Enter' || key === 'Tab') return this.accept(this.chosen);
    else return false;
    return true;
  }

  close(): void {
    this.asked++;
    this.offer([]);
  }

  private get beforeCursor(): string {
    return this.input.value.slice(0, this.input.selectionStart);
  }

  private async refresh(): Promise<void> {
    const typed = this.beforeCursor;
    if (!/[@/][^\n]*$/.test(typed.slice(-500))) {
      this.close();
      return;
    }
    const turn = ++this.asked;
    const found = (await ask('complete', typed))?.result;
    if (turn !== this.asked) return;
    [this.typed, this.replaces] = [typed, found?.replaces ?? ''];
    this.offer(found?.items ?? []);
  }

  private offer(items: Completion[]): void {
    this.items = items;
    const options = items.map(({ kind, label, detail }, at) =>
      make(
        'li',
        { id: `offer-${at}`, role: 'option', onclick: () => this.accept(at) },
        icon(ICONS[kind], kind),
        make('span', 'clipped label', label),
        make('span', 'clipped detail', detail),
      ),
    );
    fill(this.element, ...options);
    this.input.removeAttribute('aria-activedescendant');
    if (items.length) this.choose(0);
  }

  private choose(at: number): void {
    this.chosen = (at + this.items.length) % this.items.length;
    [...this.element.children].forEach((option, index) => {
      option.ariaSelected = String(index === this.chosen);
    });
    this.element.children[this.chosen]?.scrollIntoView({ block: 'nearest' });
    this.input.setAttribute('aria-activedescendant', `offer-${this.chosen}`);
  }

  private accept(at: number): boolean {
    const { typed, beforeCursor: now } = this;
    if (now.startsWith(typed) && !/\s/.test(now.slice(typed.length))) {
      // The user may have typed on since the menu was made.
      void this.refreshed.then(() => {
        this.insert(this.items[now === typed ? at : 0]);
      });
      return true;
    }
    this.close();
    return false;
  }

  private insert(item: Completion | undefined): void {
    const { typed, replaces, input } = this;
    this.close();
    if (!item || typed !== this.beforeCursor) return;
    input.setRangeText(item.insert, typed.length - replaces.length, typed.length, 'end');
    input.dispatchEvent(new Event('input'));
  }
}

import type { CompletionCandidate } from '../protocol';
import { createElement, setChildren } from './dom';
import { request } from './host';
import { icon, type IconName } from './icons';

const ICONS: Record<CompletionCandidate['kind'], IconName> = {
  file: 'file',
  folder: 'folder',
  reference: 'open',
  command: 'command',
  skill: 'mark',
};

/** The completion menu for `@` and `/`. The server supplies the items and the text they replace. */
export class CompletionMenu {
  readonly element = createElement('ul', {
    id: 'completions',
    role: 'listbox',
    ariaLabel: 'Completions',
  });
  private items: CompletionCandidate[] = [];
  /** The text before the cursor when the items were requested. */
  private typed = '';
  /** The suffix of `typed` that an accepted item replaces. */
  private replaces = '';
  private selectedIndex = 0;
  private lastRequestId = 0;
  private pendingRefresh = Promise.resolve();

  constructor(private readonly input: HTMLTextAreaElement) {
    input.ariaAutoComplete = 'list';
    input.setAttribute('aria-controls', this.element.id);
    input.addEventListener('input', () => {
      this.pendingRefresh = this.refresh();
    });
    for (const event of ['blur', 'click']) input.addEventListener(event, this.close.bind(this));
    // Keep the focus in the input when the user clicks an item.
    this.element.addEventListener('mousedown', (event) => {
      event.preventDefault();
    });
  }

  /** Returns true if the menu consumed the key. */
  handleKey({ key, shiftKey }: KeyboardEvent): boolean {
    if (!this.items.length || shiftKey) return false;
    if (key === 'ArrowDown') this.select(this.selectedIndex + 1);
    else if (key === 'ArrowUp') this.select(this.selectedIndex - 1);
    else if (key === 'Escape') this.close();
    else if (key === 'Enter' || key === 'Tab') return this.accept(this.selectedIndex);
    else return false;
    return true;
  }

  close(): void {
    this.lastRequestId++;
    this.showItems([]);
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
    const requestId = ++this.lastRequestId;
    const completions = (await request('complete', typed))?.result;
    if (requestId !== this.lastRequestId) return;
    [this.typed, this.replaces] = [typed, completions?.replaces ?? ''];
    this.showItems(completions?.items ?? []);
  }

  private showItems(items: CompletionCandidate[]): void {
    this.items = items;
    const options = items.map(({ kind, label, detail }, index) =>
      createElement(
        'li',
        { id: `completion-${index}`, role: 'option', onclick: () => this.accept(index) },
        icon(ICONS[kind], kind),
        createElement('span', 'truncated label', label),
        createElement('span', 'truncated detail', detail),
      ),
    );
    setChildren(this.element, ...options);
    this.input.removeAttribute('aria-activedescendant');
    if (items.length) this.select(0);
  }

  private select(index: number): void {
    this.selectedIndex = (index + this.items.length) % this.items.length;
    [...this.element.children].forEach((option, index) => {
      option.ariaSelected = String(index === this.selectedIndex);
    });
    this.element.children[this.selectedIndex]?.scrollIntoView({ block: 'nearest' });
    this.input.setAttribute('aria-activedescendant', `completion-${this.selectedIndex}`);
  }

  private accept(index: number): boolean {
    const { typed, beforeCursor: current } = this;
    if (current.startsWith(typed) && !/\s/.test(current.slice(typed.length))) {
      // The user may have typed more since the menu was shown, so wait for the latest items.
      void this.pendingRefresh.then(() => {
        this.insert(this.items[current === typed ? index : 0]);
      });
      return true;
    }
    this.close();
    return false;
  }

  private insert(item: CompletionCandidate | undefined): void {
    const { typed, replaces, input } = this;
    this.close();
    if (!item || typed !== this.beforeCursor) return;
    input.setRangeText(item.insert, typed.length - replaces.length, typed.length, 'end');
    input.dispatchEvent(new Event('input'));
  }
}

import type { Chat, Item } from '../protocol';
import { button, make } from './dom';
import { ask } from './host';
import { makeRow, type Row } from './rows';

/** Rows are grouped, so that the browser can skip whole groups that are out of sight. */
const GROUP = 50;

/** The list of items. It takes changes as they come, and draws those that changed once a frame. */
export class Transcript {
  private readonly earlier = button('link earlier', '', () => ask('earlier'));
  // A log would read out every streamed word. The line below it says what is going on.
  private readonly list = make('div', { role: 'log', ariaLabel: 'Conversation', ariaLive: 'off' });
  readonly element = make('div', 'transcript', this.earlier, this.list);

  private session: string | undefined;
  private first = 0;
  /** Both begin at the index `first`. */
  private items: Item[] = [];
  private rows: Row[] = [];
  private readonly changed = new Set<number>();
  private wasReset = false;
  private frame = 0;

  /** `around` is given each drawing to do, and whether the items before the view have changed. */
  constructor(private readonly around: (draw: () => void, reset: boolean) => void) {
    this.earlier.hidden = true;
  }

  get isEmpty(): boolean {
    return this.items.length === 0;
  }

  /** Answers whether this is another session than before. */
  apply({ session, reset, first, length, changes = [] }: Chat): boolean {
    const switched = session !== this.session;
    if (reset) {
      [this.session, this.first, this.items, this.wasReset] = [session, first, [], true];
    } else if (switched || first !== this.first) {
      return false; // The page is new, and the reset that it asked for is on its way.
    }
    this.items.splice(length - first);
    for (const { index, item, append = '' } of changes) {
      const at = index - first;
      const base = item ?? this.items[at];
      if (base) this.items[at] = { ...base, text: (base.text ?? '') + append };
      this.changed.add(at);
    }
    this.frame ||= requestAnimationFrame(() => {
      this.around(this.draw.bind(this), this.wasReset);
    });
    return switched;
  }

  private draw(): void {
    for (const row of this.rows.splice(this.wasReset ? 0 : this.items.length)) row.element.remove();
    for (const group of [...this.list.children]) if (!group.hasChildNodes()) group.remove();
    for (const at of [...this.changed].sort((a, b) => a - b)) {
      const item = this.items[at];
      if (item) this.rowFor(item, at).show(item);
    }
    this.earlier.hidden = this.first === 0;
    this.earlier.textContent = `Show earlier (${this.first.toLocaleString()} more)`;
    this.changed.clear();
    [this.wasReset, this.frame] = [false, 0];
  }

  private rowFor({ kind }: Item, at: number): Row {
    const old = this.rows[at];
    if (old?.kind === kind) return old;
    const row = makeRow(kind, this.first + at);
    if (old) old.element.replaceWith(row.element);
    else (this.list.children[Math.floor(at / GROUP)] ?? this.addGroup()).append(row.element);
    return (this.rows[at] = row);
  }

  private addGroup(): Element {
    const group = this.list.appendChild(make('div', 'group'));
    // Skipped before its first layout, it would have no height, and the view would jump.
    requestAnimationFrame(() => {
      group.classList.add('measured');
    });
    return group;
  }
}

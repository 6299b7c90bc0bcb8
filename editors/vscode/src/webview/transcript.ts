import type { ChatItem, ChatUpdate } from '../protocol';
import { button, createElement } from './dom';
import { request } from './host';
import { createRow, type Row } from './rows';

/** Rows are grouped so that the browser can skip the layout of groups that are off screen. */
const ROWS_PER_GROUP = 50;

/** The list of chat items. It applies updates at once, and redraws changed items once per frame. */
export class Transcript {
  private readonly earlierButton = button('link earlier', '', () => request('loadEarlier'));
  // A live region would announce every streamed word. The progress panel announces the state
  // instead.
  private readonly list = createElement('div', {
    role: 'log',
    ariaLabel: 'Conversation',
    ariaLive: 'off',
  });
  readonly element = createElement('div', 'transcript', this.earlierButton, this.list);

  private session: string | undefined;
  /** The server's index of `items[0]` and `rows[0]`. */
  private first = 0;
  private items: ChatItem[] = [];
  private rows: Row[] = [];
  private readonly dirtyOffsets = new Set<number>();
  private wasReset = false;
  private frame = 0;

  /** `wrapDraw` runs each redraw. `reset` tells it that the whole list is being replaced. */
  constructor(private readonly wrapDraw: (draw: () => void, reset: boolean) => void) {
    this.earlierButton.hidden = true;
  }

  get isEmpty(): boolean {
    return this.items.length === 0;
  }

  /** Applies an update, and returns true if it switches to another session. */
  apply({ session, reset, first, length, changes }: ChatUpdate): boolean {
    const isOtherSession = session !== this.session;
    if (reset) {
      [this.session, this.first, this.items, this.wasReset] = [session, first, [], true];
    } else if (isOtherSession || first !== this.first) {
      return false; // The webview has just loaded, and the full reset that it requested will follow.
    }
    this.items.splice(length - first);
    for (const { index, item, append = '' } of changes) {
      const offset = index - first;
      const base = item ?? this.items[offset];
      if (base) this.items[offset] = { ...base, text: base.text + append };
      this.dirtyOffsets.add(offset);
    }
    this.frame ||= requestAnimationFrame(() => {
      this.wrapDraw(this.draw.bind(this), this.wasReset);
    });
    return isOtherSession;
  }

  private draw(): void {
    for (const row of this.rows.splice(this.wasReset ? 0 : this.items.length)) row.element.remove();
    for (const group of [...this.list.children]) if (!group.hasChildNodes()) group.remove();
    for (const offset of [...this.dirtyOffsets].sort((a, b) => a - b)) {
      const item = this.items[offset];
      if (item) this.rowFor(item, offset).show(item);
    }
    this.earlierButton.hidden = this.first === 0;
    this.earlierButton.textContent = `Show earlier (${this.first.toLocaleString()} more)`;
    this.dirtyOffsets.clear();
    [this.wasReset, this.frame] = [false, 0];
  }

  private rowFor({ kind }: ChatItem, offset: number): Row {
    const old = this.rows[offset];
    if (old?.kind === kind) return old;
    const row = createRow(kind, this.first + offset);
    if (old) old.element.replaceWith(row.element);
    else
      (this.list.children[Math.floor(offset / ROWS_PER_GROUP)] ?? this.addGroup()).append(
        row.element,
      );
    return (this.rows[offset] = row);
  }

  private addGroup(): Element {
    const group = this.list.appendChild(createElement('div', 'group'));
    // Let the group be laid out once first. Otherwise it has no height and the view jumps.
    requestAnimationFrame(() => {
      group.classList.add('measured');
    });
    return group;
  }
}

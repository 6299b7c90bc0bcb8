import type { Chip, Delivery } from '../chat/messages';
import { Completions } from './completions';
import { button, fill, make } from './dom';
import { History } from './history';
import { ask, draft, failure, pressing } from './host';
import { type Icon, icon } from './icons';

const CHIP_ICONS: Record<Chip['kind'], Icon> = {
  selection: 'selection',
  diagnostics: 'warning',
  gitDiff: 'diff',
  image: 'image',
};

/** The input, with its attachments and buttons. */
export class Composer {
  private readonly input = make('textarea', { ariaLabel: 'Prompt', rows: 2 });
  private readonly completions = new Completions(this.input);
  private readonly history = new History(this.input, this.put.bind(this));
  private readonly chips = make('div', 'chips');
  private readonly queue = button('link', 'Queue', () => this.submit('queue'));
  private readonly stop = button('tool', icon('stop'), pressing('stop'), 'Stop (Escape)');
  private readonly send = button('primary send', icon('send'), () => this.submit('steer'));
  readonly element = make(
    'div',
    'composer',
    this.completions.element,
    this.chips,
    this.input,
    make(
      'div',
      'line',
      button('tool', icon('attach'), () => ask('attach'), 'Attach'),
      make('span', 'gap'),
      this.queue,
      this.stop,
      this.send,
    ),
  );

  private busy = false;
  /** Prompts that the server has not yet taken. They still count as the draft. */
  private readonly sending: string[] = [];

  constructor(private readonly onSend: () => void) {
    this.queue.title = 'Send when this turn has ended (Alt+Enter)';
    this.put(draft.load());
    this.input.addEventListener('input', () => {
      failure.textContent = '';
      this.refresh();
    });
    this.input.addEventListener('keydown', (event) => {
      // While an input method composes, Enter, Escape and the arrows are its keys.
      if (event.isComposing || !this.handle(event)) return;
      event.preventDefault();
      event.stopPropagation();
    });
  }

  focus(): void {
    this.input.focus();
  }

  /** Puts a prompt back into the input, above whatever has been typed since. */
  restore(text: string): void {
    this.put([...new Set([text, this.input.value])].filter(Boolean).join('\n\n'));
  }

  showBusy(busy: boolean): void {
    this.busy = busy;
    this.refresh();
  }

  showChips(chips: Chip[]): void {
    const chip = ({ id, kind, label }: Chip) => {
      const detach = () => {
        this.focus();
        return ask('detach', id);
      };
      const remove = button('tool', icon('cross'), detach, `Remove ${label}`);
      return make('span', 'chip', icon(CHIP_ICONS[kind]), make('span', 'clipped', label), remove);
    };
    fill(this.chips, ...chips.map(chip));
  }

  private handle(event: KeyboardEvent): boolean {
    if (this.completions.handle(event) || this.history.handle(event)) return true;
    if (event.key === 'Enter' && !event.shiftKey)
      void this.submit(event.altKey ? 'queue' : 'steer');
    else if (event.key === 'Escape' && this.busy) this.stop.click();
    else return false;
    return true;
  }

  private async submit(delivery: Delivery): Promise<void> {
    const text = this.input.value;
    if (!text.trim()) return;
    failure.textContent = '';
    this.sending.push(text);
    this.put('');
    this.focus();
    this.onSend();
    const sent = await ask('send', text, delivery);
    this.sending.splice(this.sending.indexOf(text), 1);
    if (sent) this.refresh();
    else this.restore(text);
  }

  private put(text: string): void {
    this.input.value = text;
    this.completions.close();
    this.refresh();
  }

  private refresh(): void {
    const { busy, input } = this;
    const empty = !input.value.trim();
    input.placeholder = busy
      ? 'Steer Keel, or press Escape to stop'
      : 'Ask Keel, or say what to change';
    this.send.title = this.send.ariaLabel = busy ? 'Steer this turn (Enter)' : 'Send (Enter)';
    this.send.disabled = empty;
    this.queue.hidden = empty || !busy;
    this.stop.hidden = !busy;
    draft.save([...this.sending, input.value].filter(Boolean).join('\n\n'));
  }
}

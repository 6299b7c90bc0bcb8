import type { Chip, Delivery } from '../chat/messages';
import { CompletionMenu } from './completions';
import { button, createElement, setChildren } from './dom';
import { commandHandler, errorBanner, request, savedDraft } from './host';
import { icon, type IconName } from './icons';

const CHIP_ICONS: Record<Chip['kind'], IconName> = {
  selection: 'selection',
  diagnostics: 'warning',
  gitDiff: 'diff',
  image: 'image',
};

/** The prompt input box, with its attachments and buttons. */
export class Composer {
  private readonly input = createElement('textarea', { ariaLabel: 'Prompt', rows: 2 });
  private readonly completions = new CompletionMenu(this.input);
  private readonly history = new PromptHistory(this.input, this.setText.bind(this));
  private readonly chips = createElement('div', 'chips');
  private readonly queueButton = button('link', 'Queue', () => this.submit('queue'));
  private readonly stopButton = button(
    'icon-button',
    icon('stop'),
    commandHandler('stopChat'),
    'Stop (Escape)',
  );
  private readonly sendButton = button('primary send', icon('send'), () => this.submit('steer'));
  readonly element = createElement(
    'div',
    'composer',
    this.completions.element,
    this.chips,
    this.input,
    createElement(
      'div',
      'line',
      button('icon-button', icon('attach'), () => request('attach'), 'Attach'),
      createElement('span', 'spacer'),
      this.queueButton,
      this.stopButton,
      this.sendButton,
    ),
  );

  private isBusy = false;
  /** Prompts that the server has not accepted yet. They are saved as part of the draft. */
  private readonly inFlight: string[] = [];

  constructor(private readonly onSend: () => void) {
    this.queueButton.title = 'Send after this turn ends (Alt+Enter)';
    this.setText(savedDraft.load());
    this.input.addEventListener('input', () => {
      errorBanner.textContent = '';
      this.refresh();
    });
    this.input.addEventListener('keydown', (event) => {
      // During IME composition, Enter, Escape and the arrow keys belong to the input method.
      if (event.isComposing || !this.handleKey(event)) return;
      event.preventDefault();
      event.stopPropagation();
    });
  }

  focus(): void {
    this.input.focus();
  }

  /** Puts a prompt back in the input, above anything that is already typed there. */
  restore(text: string): void {
    this.setText([...new Set([text, this.input.value])].filter(Boolean).join('\n\n'));
  }

  showBusy(isBusy: boolean): void {
    this.isBusy = isBusy;
    this.refresh();
  }

  showChips(chips: Chip[]): void {
    const chip = ({ id, kind, label }: Chip) => {
      const detach = () => {
        this.focus();
        return request('detach', id);
      };
      const remove = button('icon-button', icon('cross'), detach, `Remove ${label}`);
      return createElement(
        'span',
        'chip',
        icon(CHIP_ICONS[kind]),
        createElement('span', 'truncated', label),
        remove,
      );
    };
    setChildren(this.chips, ...chips.map(chip));
  }

  private handleKey(event: KeyboardEvent): boolean {
    if (this.completions.handleKey(event) || this.history.handleKey(event)) return true;
    if (event.key === 'Enter' && !event.shiftKey)
      void this.submit(event.altKey ? 'queue' : 'steer');
    else if (event.key === 'Escape' && this.isBusy) this.stopButton.click();
    else return false;
    return true;
  }

  private async submit(delivery: Delivery): Promise<void> {
    const text = this.input.value;
    if (!text.trim()) return;
    errorBanner.textContent = '';
    this.inFlight.push(text);
    this.setText('');
    this.focus();
    this.onSend();
    const sent = await request('send', text, delivery);
    this.inFlight.splice(this.inFlight.indexOf(text), 1);
    if (sent) this.refresh();
    else this.restore(text);
  }

  private setText(text: string): void {
    this.input.value = text;
    this.completions.close();
    this.refresh();
  }

  private refresh(): void {
    const { isBusy, input } = this;
    const isEmpty = !input.value.trim();
    input.placeholder = isBusy
      ? 'Steer Keel, or press Escape to stop'
      : 'Ask Keel, or describe a change';
    this.sendButton.title = this.sendButton.ariaLabel = isBusy
      ? 'Steer this turn (Enter)'
      : 'Send (Enter)';
    this.sendButton.disabled = isEmpty;
    this.queueButton.hidden = isEmpty || !isBusy;
    this.stopButton.hidden = !isBusy;
    savedDraft.save([...this.inFlight, input.value].filter(Boolean).join('\n\n'));
  }
}

/**
 * Up and Down browse earlier prompts, while the input is empty or shows an unedited earlier prompt.
 */
class PromptHistory {
  private prompts: string[] = [];
  private index = -1;

  constructor(
    private readonly input: HTMLTextAreaElement,
    private readonly setText: (text: string) => void,
  ) {}

  /** Returns true if it consumed the key. In multi-line text, only the first and last lines do. */
  handleKey({ key, shiftKey }: KeyboardEvent): boolean {
    const { value, selectionStart: cursor } = this.input;
    if (value !== this.prompts[this.index]) this.index = -1;
    if (shiftKey || (value && this.index < 0)) return false;
    if (key === 'ArrowUp' && !value.slice(0, cursor).includes('\n')) void this.showOlder();
    else if (key === 'ArrowDown' && value && !value.includes('\n', cursor))
      this.show(this.index - 1);
    else return false;
    return true;
  }

  private async showOlder(): Promise<void> {
    const { value } = this.input;
    if (this.index < 0) this.prompts = (await request('history'))?.result ?? [];
    if (this.input.value === value) this.show(Math.min(this.index + 1, this.prompts.length - 1));
  }

  private show(index: number): void {
    this.index = index;
    this.setText(this.prompts[index] ?? '');
  }
}

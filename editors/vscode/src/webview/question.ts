import type { Question } from '../chat/messages';
import { diff, plain } from './code';
import { button, fill, make, withCode } from './dom';
import { ask } from './host';

/** Milliseconds for which a new question takes no click: that one was aimed at something else. */
const GUARD = 500;
/** The kinds that a model waits for, which can read a note. */
const TAKES_NOTE = ['approval', 'loop', 'question'];

/** The oldest open question. It never takes the focus, so typing cannot answer it. */
export class QuestionCard {
  readonly element = make('div', { className: 'asking', ariaLive: 'polite' });
  private readonly more = make('span', 'faint small');
  private readonly whose = make('p', 'faint small', 'From another session');
  /** The one that the chat shows. */
  session: string | undefined;
  private shown: string | undefined;

  constructor(private readonly leave: () => void) {}

  show([question, ...others]: Question[]): void {
    this.more.textContent = others.length ? `${others.length} more waiting` : '';
    if (question?.id === this.shown) return;
    this.shown = question?.id;
    const hadFocus = document.hasFocus() && this.element.contains(document.activeElement);
    fill(this.element, question && this.card(question));
    this.whose.hidden = !question?.session || question.session === this.session;
    if (hadFocus) this.leave();
  }

  private card({ id, kind, title, detail, uri, choices }: Question): HTMLElement {
    const isOpen = kind === 'question';
    const placeholder = isOpen ? 'Or answer in your own words' : 'Or refuse, and say what to do';
    const note = make('input', { placeholder, ariaLabel: 'Note for Keel' });
    const buttons = choices.map((choice, at) =>
      button(at === 0 && !isOpen ? 'primary' : 'secondary', withCode(choice), () =>
        ask('answer', id, { title: choice, note: note.value }),
      ),
    );
    for (const each of buttons) each.disabled = true;
    setTimeout(() => {
      for (const each of buttons) each.disabled = false;
    }, GUARD);
    note.addEventListener('keydown', ({ key, isComposing }) => {
      // The last choice is the one that refuses.
      if (key === 'Enter' && !isComposing && note.value.trim()) buttons.at(-1)?.click();
    });

    // Yes and no stand together, ahead of the choices that are remembered.
    const ordered = isOpen ? buttons : [...new Set([buttons[0], buttons.at(-1), ...buttons])];
    const text = detail ? (uri ? diff(detail) : plain(detail)) : undefined;
    return make(
      'section',
      { className: `card ${kind}`, role: 'group', ariaLabel: 'Question from Keel' },
      make('header', {}, make('strong', {}, title), this.more),
      this.whose,
      text,
      text && overflowHint(text),
      make('div', 'choices', ...ordered),
      TAKES_NOTE.includes(kind) && note,
    );
  }
}

/** The end of a command must not go unseen below the fold. */
function overflowHint(text: HTMLElement): HTMLElement {
  const hint = make('strong', 'small', '↓ There is more. Scroll to read it all.');
  const update = () => {
    hint.hidden = text.scrollHeight - text.scrollTop <= text.clientHeight + 1;
  };
  new ResizeObserver(update).observe(text);
  text.addEventListener('scroll', update);
  return hint;
}

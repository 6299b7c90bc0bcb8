import type { Question } from '../chat/messages';
import { diffBlock, plainBlock } from './code';
import { button, createElement, renderInlineCode, setChildren } from './dom';
import { request } from './host';

/** A new question ignores clicks for this long, since such a click was aimed at something else. */
const CLICK_GUARD_MS = 500;
/** The kinds of question whose answer goes to the model, so a note can go with it. */
const KINDS_WITH_NOTE = ['approval', 'loop', 'question'];

/** Shows the oldest unanswered question. It never takes the focus, so typing cannot answer it. */
export class QuestionCard {
  readonly element = createElement('div', { className: 'question-area', ariaLive: 'polite' });
  private readonly queueCount = createElement('span', 'muted small');
  private readonly sessionLabel = createElement('p', 'muted small', 'From another session');
  /** The session that the chat is showing. */
  session: string | undefined;
  private shownId: string | undefined;

  constructor(private readonly returnFocus: () => void) {}

  show([question, ...others]: Question[]): void {
    this.queueCount.textContent = others.length ? `${others.length} more waiting` : '';
    if (question?.id === this.shownId) return;
    this.shownId = question?.id;
    const hadFocus = document.hasFocus() && this.element.contains(document.activeElement);
    setChildren(this.element, question && this.render(question));
    this.sessionLabel.hidden = !question?.session || question.session === this.session;
    if (hadFocus) this.returnFocus();
  }

  private render({ id, kind, title, detail, uri, choices }: Question): HTMLElement {
    const isFromModel = kind === 'question';
    const placeholder = isFromModel
      ? 'Or answer in your own words'
      : 'Or refuse, and say what to do';
    const note = createElement('input', { placeholder, ariaLabel: 'Note for Keel' });
    const buttons = choices.map((choice, index) =>
      button(index === 0 && !isFromModel ? 'primary' : 'secondary', renderInlineCode(choice), () =>
        request('answer', id, { title: choice, note: note.value }),
      ),
    );
    for (const choiceButton of buttons) choiceButton.disabled = true;
    setTimeout(() => {
      for (const choiceButton of buttons) choiceButton.disabled = false;
    }, CLICK_GUARD_MS);
    note.addEventListener('keydown', ({ key, isComposing }) => {
      // The last choice is the one that refuses.
      if (key === 'Enter' && !isComposing && note.value.trim()) buttons.at(-1)?.click();
    });

    // Yes and no stand together, ahead of the choices that are remembered.
    const ordered = isFromModel ? buttons : [...new Set([buttons[0], buttons.at(-1), ...buttons])];
    const text = detail ? (uri ? diffBlock(detail) : plainBlock(detail)) : undefined;
    return createElement(
      'section',
      { className: `card ${kind}`, role: 'group', ariaLabel: 'Question from Keel' },
      createElement('header', {}, createElement('strong', {}, title), this.queueCount),
      this.sessionLabel,
      text,
      text && overflowHint(text),
      createElement('div', 'choices', ...ordered),
      KINDS_WITH_NOTE.includes(kind) && note,
    );
  }
}

/**
 * Warns when the text overflows, so that the user does not approve a command without seeing its
 * end.
 */
function overflowHint(text: HTMLElement): HTMLElement {
  const hint = createElement('strong', 'small', '↓ There is more. Scroll to read it all.');
  const update = () => {
    hint.hidden = text.scrollHeight - text.scrollTop <= text.clientHeight + 1;
  };
  new ResizeObserver(update).observe(text);
  text.addEventListener('scroll', update);
  return hint;
}

import type { Option, QuestionDetails, Status } from '../protocol';
import { diffBlock, plainBlock } from './code';
import { button, createElement, renderInlineCode, setChildren } from './dom';
import { request } from './host';

/** A new question ignores clicks for this long, since such a click was aimed at something else. */
const CLICK_GUARD_MS = 500;
/** The kinds of question whose answer goes to the model, so a note can go with it. */
const KINDS_WITH_NOTE = ['approval', 'loop', 'question'];
/** The order of the buttons. Allow and reject come before the choices that are remembered. */
const OPTION_ORDER: Option['kind'][] = [
  'allow_once',
  'answer',
  'reject',
  'allow_session',
  'allow_project',
];

/** Shows the oldest unanswered question. It never takes the focus, so typing cannot answer it. */
export class QuestionCard {
  readonly element = createElement('div', { className: 'question-area', ariaLive: 'polite' });
  private readonly queueCount = createElement('span', 'muted small');
  private readonly sessionLabel = createElement('div', 'muted small wrapped');
  private shown: QuestionDetails | undefined;
  private currentSession: string | undefined;
  /** The titles of the sessions that the chat has shown, for a question that the user left behind. */
  private readonly titles = new Map<string | undefined, string | undefined>();

  constructor(private readonly returnFocus: () => void) {}

  show([question, ...others]: QuestionDetails[]): void {
    this.queueCount.textContent = others.length ? `${others.length} more waiting` : '';
    if (question?.id === this.shown?.id) return;
    this.shown = question;
    const hadFocus = document.hasFocus() && this.element.contains(document.activeElement);
    setChildren(this.element, question && this.render(question));
    this.updateSessionLabel();
    if (hadFocus) this.returnFocus();
  }

  showStatus(status: Status | undefined): void {
    this.currentSession = status?.session;
    this.titles.set(status?.session, status?.title);
    this.updateSessionLabel();
  }

  private updateSessionLabel(): void {
    const session = this.shown?.session;
    const title = this.titles.get(session) ?? this.shown?.sessionTitle;
    this.sessionLabel.hidden = !session || session === this.currentSession;
    this.sessionLabel.textContent = `From another session${title ? `: ${title}` : ''}`;
  }

  private render({ id, kind, title, detail, uri, options }: QuestionDetails): HTMLElement {
    const placeholder =
      kind === 'question' ? 'Or answer in your own words' : 'Add a note (Enter refuses)';
    const note = createElement('input', { placeholder, ariaLabel: 'Note for Keel' });
    const sorted = options.toSorted(
      (a, b) => OPTION_ORDER.indexOf(a.kind) - OPTION_ORDER.indexOf(b.kind),
    );
    const buttons = sorted.map((option) =>
      button(
        option.kind === 'allow_once' ? 'primary' : 'secondary',
        renderInlineCode(option.label),
        () => request('answer', id, { title: option.label, note: note.value }),
      ),
    );
    for (const choiceButton of buttons) choiceButton.disabled = true;
    setTimeout(() => {
      for (const choiceButton of buttons) choiceButton.disabled = false;
    }, CLICK_GUARD_MS);
    const rejectButton = buttons[sorted.findIndex((option) => option.kind === 'reject')];
    note.addEventListener('keydown', ({ key, isComposing }) => {
      if (key === 'Enter' && !isComposing && note.value.trim()) rejectButton?.click();
    });

    const text = detail ? (uri ? diffBlock(detail) : plainBlock(detail)) : undefined;
    return createElement(
      'section',
      { className: `card ${kind}`, role: 'group', ariaLabel: 'Question from Keel' },
      createElement('header', {}, createElement('strong', {}, title), this.queueCount),
      this.sessionLabel,
      text,
      text && overflowHint(text),
      createElement('div', 'choices', ...buttons),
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

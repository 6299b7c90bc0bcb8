// The chat's page: it lays out the parts, and hands each the extension's messages for it.

import type { Status } from '../protocol';
import { Composer } from './composer';
import { fill, make } from './dom';
import { ask, failure, listen } from './host';
import { acceptImages } from './images';
import { Changes, Footer, Progress, Todos } from './panels';
import { QuestionCard } from './question';
import { Scroller } from './scroller';
import { Transcript } from './transcript';
import { obstacle, welcome } from './welcome';

const greeting = welcome();
const transcript = new Transcript((draw, reset) => {
  if (reset) scroller.holding(draw);
  else draw();
  greeting.hidden = !transcript.isEmpty;
});
const progress = new Progress();
const scroller = new Scroller(greeting, transcript.element, progress.element);
const composer = new Composer(scroller.toEnd.bind(scroller));
const question = new QuestionCard(composer.focus.bind(composer));
const [todos, changes, footer] = [new Todos(), new Changes(), new Footer()];
const blocked = make('div');

function showStatus(known?: Status, trouble?: string, remedy?: string): void {
  const status = known && !trouble ? known : { state: 'idle' as const };
  for (const part of [progress, todos, footer]) part.show(status);
  composer.showBusy(status.state !== 'idle');
  fill(blocked, obstacle(known, trouble, remedy));
  // The card says why nothing works, and what failed because of it is past once the card goes.
  if (failure.hidden) fill(failure);
  failure.hidden = blocked.hasChildNodes();
}

// The question comes last before the input, so that Shift+Tab reaches it.
const dock = [blocked, todos.element, changes.element, question.element, failure, composer.element];
document.body.append(scroller.element, make('div', 'dock', ...dock, footer.element));
showStatus();
acceptImages();
listen((message) => {
  switch (message.type) {
    case 'chat':
      if (transcript.apply(message.chat)) scroller.toEnd();
      break;
    case 'status':
      question.session = message.status?.session;
      showStatus(message.status, message.trouble, message.remedy);
      break;
    case 'questions':
      question.show(message.questions);
      break;
    case 'changes':
      changes.show(message.files);
      break;
    case 'chips':
      composer.showChips(message.chips);
      break;
    case 'draft':
      composer.restore(message.text);
      composer.focus();
      break;
    case 'focus':
      composer.focus();
  }
});
void ask('ready');

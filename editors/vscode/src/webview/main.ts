// The chat webview's entry point: lays out the components and routes messages to them.
import type { Status } from '../protocol';
import { Composer } from './composer';
import { createElement, setChildren } from './dom';
import { errorBanner, listen, request } from './host';
import { enableImageAttachments } from './images';
import { ChangesPanel, Footer, ProgressPanel, TodoPanel } from './panels';
import { QuestionCard } from './question';
import { AutoScroller } from './scroller';
import { Transcript } from './transcript';
import { setupCard, welcomeScreen } from './welcome';

const welcome = welcomeScreen();
const transcript = new Transcript((draw, reset) => {
  if (reset) scroller.keepPosition(draw);
  else draw();
  welcome.hidden = !transcript.isEmpty;
});
const progress = new ProgressPanel();
const scroller = new AutoScroller(welcome, transcript.element, progress.element);
const composer = new Composer(scroller.scrollToEnd.bind(scroller));
const question = new QuestionCard(composer.focus.bind(composer));
const [todos, changes, footer] = [new TodoPanel(), new ChangesPanel(), new Footer()];
const setupArea = createElement('div');

function showStatus(reported?: Status, startupError?: string, fixTitle?: string): void {
  const status: Status = reported && !startupError ? reported : { state: 'idle' };
  for (const panel of [progress, todos, footer]) panel.show(status);
  // The state is also `waiting` when another session asks, but then this one has no activity.
  composer.showBusy(status.state === 'working' || status.activity !== undefined);
  setChildren(setupArea, setupCard(reported, startupError, fixTitle));
  // A setup card already explains the failure, so hide the banner while one is shown, and clear the
  // outdated error afterwards.
  if (errorBanner.hidden) setChildren(errorBanner);
  errorBanner.hidden = setupArea.hasChildNodes();
}

// The question card comes just before the input, so that Shift+Tab reaches it.
const dock = [
  setupArea,
  todos.element,
  changes.element,
  question.element,
  errorBanner,
  composer.element,
];
document.body.append(scroller.element, createElement('div', 'dock', ...dock, footer.element));
showStatus();
enableImageAttachments();
listen((message) => {
  switch (message.type) {
    case 'chat':
      if (transcript.apply(message.chat)) scroller.scrollToEnd();
      break;
    case 'status':
      question.showStatus(message.status);
      showStatus(message.status, message.startupError, message.fixTitle);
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
void request('ready');

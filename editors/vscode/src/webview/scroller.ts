import { button, createElement } from './dom';
import { icon } from './icons';

/** A scroll position this close to the end counts as the end. */
const END_TOLERANCE_PX = 8;

/** Keeps its content scrolled to the end, until the user scrolls up or expands an item. */
export class AutoScroller {
  private readonly viewport = createElement('div', { className: 'scroller', tabIndex: 0 });
  private readonly jumpButton = button(
    'jump',
    icon('down'),
    this.scrollToEnd.bind(this),
    'Go to the end',
  );
  readonly element = createElement('main', {}, this.viewport, this.jumpButton);
  private isFollowing = true;
  private lastScrollTop = 0;

  constructor(...children: HTMLElement[]) {
    const content = createElement('div', 'content', ...children);
    this.viewport.append(content);
    this.viewport.addEventListener('scroll', () => {
      if (this.viewport.scrollTop < this.lastScrollTop) this.isFollowing = false;
      this.lastScrollTop = this.viewport.scrollTop;
      this.updateFollowing();
    });
    this.viewport.addEventListener('click', ({ target }) => {
      if (target instanceof HTMLElement && target.closest('.toggle')) this.isFollowing = false;
    });
    const resizeObserver = new ResizeObserver(() => {
      if (this.isFollowing) this.scrollToEnd();
      else this.updateFollowing();
    });
    resizeObserver.observe(content);
    resizeObserver.observe(this.viewport);
  }

  scrollToEnd(): void {
    this.viewport.scrollTop = this.viewport.scrollHeight;
    this.lastScrollTop = this.viewport.scrollTop;
    this.isFollowing = this.jumpButton.hidden = true;
  }

  /** Runs a change that adds content at the top, without moving what is on screen. */
  keepPosition(change: () => void): void {
    const distanceFromEnd = this.viewport.scrollHeight - this.viewport.scrollTop;
    change();
    this.viewport.scrollTop = this.viewport.scrollHeight - distanceFromEnd;
    if (this.isFollowing) this.scrollToEnd();
  }

  private updateFollowing(): void {
    const { scrollHeight, scrollTop, clientHeight } = this.viewport;
    if (scrollHeight - scrollTop - clientHeight < END_TOLERANCE_PX) this.isFollowing = true;
    this.jumpButton.hidden = this.isFollowing;
  }
}

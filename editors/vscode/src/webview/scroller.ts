import { button, make } from './dom';
import { icon } from './icons';

/** Pixels from the end that still count as being there. */
const SLACK = 8;

/** Follows the end of its content, until the user scrolls up or opens something. */
export class Scroller {
  private readonly box = make('div', { className: 'scroller', tabIndex: 0 });
  private readonly jump = button('jump', icon('down'), this.toEnd.bind(this), 'Go to the end');
  readonly element = make('main', {}, this.box, this.jump);
  private following = true;
  private top = 0;

  constructor(...children: HTMLElement[]) {
    const content = make('div', 'content', ...children);
    this.box.append(content);
    this.box.addEventListener('scroll', () => {
      if (this.box.scrollTop < this.top) this.following = false;
      this.top = this.box.scrollTop;
      this.check();
    });
    this.box.addEventListener('click', ({ target }) => {
      if (target instanceof HTMLElement && target.closest('.toggle')) this.following = false;
    });
    const sizes = new ResizeObserver(() => {
      if (this.following) this.toEnd();
      else this.check();
    });
    sizes.observe(content);
    sizes.observe(this.box);
  }

  toEnd(): void {
    this.box.scrollTop = this.box.scrollHeight;
    this.top = this.box.scrollTop;
    this.following = this.jump.hidden = true;
  }

  /** Holds the view still through a change that adds to the top. */
  holding(change: () => void): void {
    const below = this.box.scrollHeight - this.box.scrollTop;
    change();
    this.box.scrollTop = this.box.scrollHeight - below;
    if (this.following) this.toEnd();
  }

  private check(): void {
    const { scrollHeight, scrollTop, clientHeight } = this.box;
    if (scrollHeight - scrollTop - clientHeight < SLACK) this.following = true;
    this.jump.hidden = this.following;
  }
}

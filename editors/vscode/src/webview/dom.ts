// Helpers that build DOM elements.

type Child = Node | string | false | undefined;

/**
 * Creates an element. A string for `properties` is its class name. Child strings are inserted as
 * text and never parsed as HTML.
 */
export function createElement<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  setChildren(element, ...children);
  return element;
}

export function setChildren(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** Creates a button. `label` is the tooltip and accessible name for one that shows only an icon. */
export function button(
  className: string,
  content: Child | Child[],
  onClick: () => unknown,
  label?: string,
): HTMLButtonElement {
  const element = createElement('button', className, ...[content].flat());
  if (label) element.title = element.ariaLabel = label;
  element.addEventListener('click', onClick);
  return element;
}

/** Renders one of Keel's own messages, in which backticks mark inline code. */
export function renderInlineCode(text: string): Child[] {
  const parts = text.split('`');
  // An unpaired backtick is part of quoted text, so show the message unchanged.
  if (parts.length % 2 === 0) return [text];
  return parts.map((part, index) => (index % 2 ? createElement('code', {}, part) : part));
}

/** Renders the number of added and removed lines, such as "+3 −1". */
export function diffStat({ added, removed }: { added?: number; removed?: number }): HTMLElement {
  return createElement(
    'span',
    'diff-stat',
    !!added && createElement('span', 'plus', `+${added}`),
    !!removed && createElement('span', 'minus', `−${removed}`),
  );
}

export function pluralize(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

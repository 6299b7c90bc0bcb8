type Child = Node | string | false | undefined;

/** Makes an element. Its children are nodes or text, never markup. */
export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** `label` is for a button that shows too little to be its own name. */
export function button(
  className: string,
  content: Child | Child[],
  press: () => unknown,
  label?: string,
): HTMLButtonElement {
  const element = make('button', className, ...[content].flat());
  if (label) element.title = element.ariaLabel = label;
  element.addEventListener('click', press);
  return element;
}

/** One of Keel's own sentences, in which backticks mark code. */
export function withCode(text: string): Child[] {
  const parts = text.split('`');
  // A stray one belongs to what the sentence quotes, and must stay in sight.
  if (parts.length % 2 === 0) return [text];
  return parts.map((part, at) => (at % 2 ? make('code', {}, part) : part));
}

/** Lines added and removed. */
export function counts({ added, removed }: { added?: number; removed?: number }): HTMLElement {
  return make(
    'span',
    'counts',
    !!added && make('span', 'plus', `+${added}`),
    !!removed && make('span', 'minus', `−${removed}`),
  );
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

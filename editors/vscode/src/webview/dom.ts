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

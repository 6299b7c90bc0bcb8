const CIRCLE = 'M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11';

/** SVG paths on a 16 by 16 grid. They are stroked in the current text colour. */
const ICON_PATHS = {
  attach: 'M8 3v10M3 8h10',
  check: 'M3 8.5l3.2 3.2L13 4.5',
  chevron: 'M6 4l4 4l-4 4',
  clock: `${CIRCLE}M8 5v3.2l2 1.3`,
  command: 'M10.5 2.5l-5 11',
  copy: 'M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1',
  cross: 'M4 4l8 8M12 4l-8 8',
  diff: 'M8 2.5v7M4.5 6h7M4.5 13h7',
  down: 'M8 3v10M4 9l4 4l4-4',
  edit: 'M2.5 13.5l.8-3.2L11 2.6L13.4 5l-7.7 7.7zM9.5 4.1l2.4 2.4',
  file: 'M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5',
  folder: 'M2 3.5h4l1.5 2H14V13H2z',
  image: 'M2 3h12v10H2zM2 11l4-4l3 3l2-1.5l3 3',
  keel: 'M2 3h12c0 3.5-1.8 5.5-4.9 6.4L8.5 14h-1l-.6-4.6C3.8 8.5 2 6.5 2 3zM5.3 5.7h5.4',
  mark: 'M8 4l4 4l-4 4l-4-4z',
  open: 'M7 3.5H3V13h9.5V9M9.5 2.5h4v4M13.5 2.5L7.5 8.5',
  pin: 'M5.5 2.5h5M6.5 2.5V7L4.5 9.5h7L9.5 7V2.5M8 9.5V14',
  refused: `${CIRCLE}M4.2 11.8l7.6-7.6`,
  rewind: 'M6 3L3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H6',
  ring: CIRCLE,
  selection: 'M2.5 4h11M2.5 8h11M2.5 12h6',
  send: 'M8 13V3M4 7l4-4l4 4',
  spinner: 'M8 2.5A5.5 5.5 0 1 1 2.5 8',
  started: `${CIRCLE}M8 6.5a1.5 1.5 0 1 0 0 3a1.5 1.5 0 0 0 0-3`,
  stop: 'M3.5 3.5h9v9h-9z',
  task: 'M4 2.5V10h8.5M10 7.5l2.5 2.5l-2.5 2.5',
  thought: 'M6.5 14h3M6 11.5v-1.3a4.3 4.3 0 1 1 4 0v1.3z',
  warning: 'M8 2.5L14 13H2zM8 6.5v3M8 11.2v.1',
};

export type IconName = keyof typeof ICON_PATHS;

/** Creates an icon. Without a label it is hidden from screen readers. */
export function icon(name: IconName, label?: string): SVGElement {
  const namespace = 'http://www.w3.org/2000/svg';
  const svg = document.createElementNS(namespace, 'svg');
  svg.setAttribute('viewBox', '0 0 16 16');
  svg.classList.add('icon', `icon-${name}`);
  Object.assign(svg, label ? { role: 'img', ariaLabel: label } : { ariaHidden: 'true' });
  svg.appendChild(document.createElementNS(namespace, 'path')).setAttribute('d', ICON_PATHS[name]);
  return svg;
}

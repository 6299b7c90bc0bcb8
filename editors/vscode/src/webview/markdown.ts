// Text from a model becomes elements here, and nowhere else. None of them has an address that the
// browser could load or follow: a link's target goes to the extension, on the user's click.

import DOMPurify from 'dompurify';
import MarkdownIt from 'markdown-it';
import { codeBlock } from './code';
import { make } from './dom';
import { ask } from './host';
import { coloured } from './syntax';

const TAGS =
  'a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th thead tr ul';
const WEB = /^https?:\/\//i;
const SCHEME = /^[a-z][a-z\d+.-]*:(?!\d)/i;
const FILE = String.raw`[\p{L}\d_@./~-]{1,300}\.[a-z][a-z\d]{0,9}`;
const LINE = String.raw`:\d+(?:[:-]\d+)?`;
/** In prose it takes a line to tell a file from other words; in code a folder will do. */
const POSITION = new RegExp(String.raw`(?<![\p{L}\d_@./~:-])(${FILE}${LINE})`, 'iu');
const PATH = new RegExp(`^(?=.*/)${FILE}$`, 'iu');

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true, highlight: coloured });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // Or `setup.py` would be a site.
parser.renderer.rules.image = (tokens, index) => {
  const escape = parser.utils.escapeHtml;
  const [address, name] = [tokens[index]?.attrGet('src'), tokens[index]?.content];
  return `<a href="${escape(String(address))}">Image${name ? `: ${escape(name)}` : ''}</a>`;
};

/** Leaves the blocks that are as before alone, so that a selection in them outlasts streaming. */
export function showMarkdown(target: HTMLElement, text: string): void {
  const blocks = [...render(text).children];
  const old = [...target.children];
  blocks.forEach((block, index) => {
    const before = old[index];
    if (!before) target.append(block);
    else if (!before.isEqualNode(block)) before.replaceWith(block);
  });
  for (const extra of old.slice(blocks.length)) extra.remove();
}

function render(text: string): DocumentFragment {
  const clean = DOMPurify.sanitize(parser.render(text), {
    ALLOWED_TAGS: TAGS.split(' '),
    ALLOWED_ATTR: ['class', 'href', 'start'],
    RETURN_DOM_FRAGMENT: true,
  });
  const fragment = clean ?? new DocumentFragment();
  for (const anchor of fragment.querySelectorAll('a')) anchor.replaceWith(...relinked(anchor));
  linkPositions(fragment);
  for (const code of fragment.querySelectorAll('pre > code')) {
    const language = code.className.replace('language-', '');
    code.parentElement?.replaceWith(codeBlock(code, language));
  }
  return fragment;
}

function relinked(anchor: HTMLAnchorElement): Node[] {
  const address = anchor.getAttribute('href') ?? '';
  const content = [...anchor.childNodes];
  if (WEB.test(address)) return [link('browse', address, content)];
  if (!address || address.startsWith('#') || SCHEME.test(address)) return content;
  const place = parser.normalizeLinkText(address).replace(/#L(\d+).*/, ':$1');
  return [link('open', place, content)];
}

function linkPositions(fragment: DocumentFragment): void {
  const walker = document.createTreeWalker(fragment, NodeFilter.SHOW_TEXT);
  const texts: Text[] = [];
  while (walker.nextNode()) texts.push(walker.currentNode as Text);
  for (const text of texts) {
    const parent = text.parentElement;
    if (!parent || parent.closest('a, pre')) continue;
    const isPath = parent.tagName === 'CODE' && PATH.test(text.data);
    const parts = isPath ? ['', text.data] : text.data.split(POSITION);
    if (parts.length === 1) continue;
    text.replaceWith(...parts.map((part, at) => (at % 2 ? link('open', part, [part]) : part)));
  }
}

function link(how: 'open' | 'browse', target: string, content: (Node | string)[]): HTMLElement {
  const element = make('a', { role: 'link', tabIndex: 0, title: target }, ...content);
  element.addEventListener('click', () => void ask(how, target));
  element.addEventListener('keydown', ({ key }) => {
    if (key === 'Enter') element.click();
  });
  return element;
}

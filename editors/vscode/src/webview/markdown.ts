// Renders the model's Markdown. The output has no URL that the browser could load or follow: a
// link's target is sent to the extension only when the user clicks it.
import DOMPurify from 'dompurify';
import MarkdownIt from 'markdown-it';
import { codeBlock, highlightCode } from './code';
import { createElement } from './dom';
import { request } from './host';

const ALLOWED_TAGS =
  'a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th thead tr ul';
const WEB_URL = /^https?:\/\//i;
const URL_SCHEME = /^[a-z][a-z\d+.-]*:(?!\d)/i;
const FILE_PATTERN = String.raw`[\p{L}\d_@./~-]{1,300}\.[a-z][a-z\d]{0,9}`;
const LINE_PATTERN = String.raw`:\d+(?:[:-]\d+)?`;
/**
 * In prose, a file name needs a line number to become a link. In inline code a folder is enough.
 */
const FILE_WITH_LINE = new RegExp(
  String.raw`(?<![\p{L}\d_@./~:-])(${FILE_PATTERN}${LINE_PATTERN})`,
  'iu',
);
const FILE_WITH_FOLDER = new RegExp(`^(?=.*/)${FILE_PATTERN}$`, 'iu');

const parser = new MarkdownIt({
  html: false,
  breaks: true,
  linkify: true,
  highlight: highlightCode,
});
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // Otherwise `setup.py` is a URL.
parser.renderer.rules.image = (tokens, index) => {
  const escape = parser.utils.escapeHtml;
  const [href, name] = [tokens[index]?.attrGet('src'), tokens[index]?.content];
  return `<a href="${escape(String(href))}">Image${name ? `: ${escape(name)}` : ''}</a>`;
};

/** Renders into `target`. Unchanged blocks are kept, so a text selection survives streaming. */
export function renderMarkdown(target: HTMLElement, text: string): void {
  const blocks = [...render(text).children];
  const oldBlocks = [...target.children];
  blocks.forEach((block, index) => {
    const oldBlock = oldBlocks[index];
    if (!oldBlock) target.append(block);
    else if (!oldBlock.isEqualNode(block)) oldBlock.replaceWith(block);
  });
  for (const extra of oldBlocks.slice(blocks.length)) extra.remove();
}

function render(text: string): DocumentFragment {
  const sanitized = DOMPurify.sanitize(parser.render(text), {
    ALLOWED_TAGS: ALLOWED_TAGS.split(' '),
    ALLOWED_ATTR: ['class', 'href', 'start'],
    RETURN_DOM_FRAGMENT: true,
  });
  const fragment = sanitized ?? new DocumentFragment();
  for (const anchor of fragment.querySelectorAll('a')) anchor.replaceWith(...toSafeLink(anchor));
  linkFileLocations(fragment);
  for (const code of fragment.querySelectorAll('pre > code')) {
    const language = code.className.replace('language-', '');
    code.parentElement?.replaceWith(codeBlock(code, language));
  }
  return fragment;
}

function toSafeLink(anchor: HTMLAnchorElement): Node[] {
  const href = anchor.getAttribute('href') ?? '';
  const content = [...anchor.childNodes];
  if (WEB_URL.test(href)) return [link('openUrl', href, content)];
  if (!href || href.startsWith('#') || URL_SCHEME.test(href)) return content;
  const location = parser.normalizeLinkText(href).replace(/#L(\d+).*/, ':$1');
  return [link('openLocation', location, content)];
}

function linkFileLocations(fragment: DocumentFragment): void {
  const walker = document.createTreeWalker(fragment, NodeFilter.SHOW_TEXT);
  const texts: Text[] = [];
  while (walker.nextNode()) texts.push(walker.currentNode as Text);
  for (const text of texts) {
    const parent = text.parentElement;
    if (!parent || parent.closest('a, pre')) continue;
    const isPath = parent.tagName === 'CODE' && FILE_WITH_FOLDER.test(text.data);
    const parts = isPath ? ['', text.data] : text.data.split(FILE_WITH_LINE);
    if (parts.length === 1) continue;
    text.replaceWith(
      ...parts.map((part, index) => (index % 2 ? link('openLocation', part, [part]) : part)),
    );
  }
}

function link(
  requestName: 'openLocation' | 'openUrl',
  target: string,
  content: (Node | string)[],
): HTMLElement {
  const element = createElement('a', { role: 'link', tabIndex: 0, title: target }, ...content);
  element.addEventListener('click', () => void request(requestName, target));
  element.addEventListener('keydown', ({ key }) => {
    if (key === 'Enter') element.click();
  });
  return element;
}

import highlighter from 'highlight.js/lib/common';

/** A block is coloured anew with each streamed piece, so a longer one stays plain. */
const MOST_CHARACTERS = 20_000;

/** The code as HTML, or nothing if it is to stay plain. */
export function coloured(code: string, language: string): string {
  if (code.length > MOST_CHARACTERS || !highlighter.getLanguage(language)) return '';
  return highlighter.highlight(code, { language, ignoreIllegals: true }).value;
}

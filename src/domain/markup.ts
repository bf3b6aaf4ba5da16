import { oneLine } from './text.js';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": '&#39;' };

/** Text for an element or a quoted attribute of HTML or XML, less the characters that XML cannot hold. */
export function escapeXml(text: string): string {
  if (/^[\w.%-]*$/.test(text)) return text;
  return oneLine(text)
    .replace(/[\p{Cs}\uFFFE\uFFFF]/gu, '\uFFFD')
    .replace(/[&<>"']/g, (character) => ENTITIES[character] ?? '');
}

/** Text for one line or table cell of Markdown. An underscore inside a word means nothing there, so it stays. */
export function escapeMarkdown(text: string): string {
  return oneLine(text)
    .replace(/[\\`*[\]|~$]|(?<![a-z\d])_|_(?![a-z\d])|^[#+=-]|(?<=^\d+)[.)](?= )|:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replace(/[&<>]/g, (character) => ENTITIES[character] ?? '');
}

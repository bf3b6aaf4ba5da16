// This module escapes text for HTML, XML and Markdown, so that what users and sources wrote stays text.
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

/** Markdown in which no text can become markup, a link or a mention. Unlike a block, it wraps. */
export const codeSpan = (text: string, maxLength = 2000): string =>
  `\`${oneLine(text, maxLength).replaceAll('`', "'")}\``;

/** As `codeSpan`, for several lines. */
export const codeBlock = (text: string): string => `\`\`\`text\n${text.replaceAll('`', "'")}\n\`\`\``;

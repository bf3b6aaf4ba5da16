// This module holds what the generated pages share of Markdown.

export const code = (text: string): string => `\`${text}\``;

/** Descriptions are written for terminals and editors, so Markdown must not read marks into them. */
export const plain = (text: string): string => text.replace(/[*<]/g, '\\$&');

/** With each item's own lines indented under it. */
export const list = (items: string[]): string => items.map((item) => `- ${item.replaceAll('\n', '\n  ')}`).join('\n');

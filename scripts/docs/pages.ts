// This module lists the generated pages of the manual, each with its path and the text that it should have.
import { format, resolveConfig } from 'prettier';
import { packagePath } from '../../src/platform/own-folders.js';
import { commandsPage } from './commands.js';
import { keysPage } from './keys.js';
import { problemsPage } from './problems.js';

const NOTICE = '<!-- Generated: npm run docs -->';

export async function generatedPages(): Promise<Map<string, string>> {
  const pages = new Map<string, string>();
  const blocks = { keys: keysPage(), commands: await commandsPage(), problems: problemsPage() };
  for (const [name, page] of Object.entries(blocks)) {
    const filepath = packagePath('docs', `${name}.md`);
    const text = [...page, NOTICE].join('\n\n');
    pages.set(filepath, await format(text, { ...(await resolveConfig(filepath)), filepath }));
  }
  return pages;
}

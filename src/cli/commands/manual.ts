// This module is `smith manual`, which lists or prints the pages of the installed release's manual. A root is committed
// and shared between hosts, so its files point to this command and hold no path.
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import type { Command } from 'commander';
import { listFolder } from '../../platform/files.js';
import { printResult } from '../../platform/output.js';
import { packagePath } from '../../platform/own-folders.js';
import { fields, screen } from '../../platform/screen.js';
import { suggestion } from '../../platform/yaml/schema-check.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { oneLine } from '../../shared/text.js';
import { action, type GlobalOptions } from '../context.js';

interface Page {
  name: string;
  title: string;
  path: string;
  text: string;
}

const GUIDE = 'guide';

/** Names that an earlier release had for a page. */
const FORMER_NAMES = new Map([['tutorial', GUIDE]]);

function readPage(file: string): Page {
  const path = packagePath('docs', file);
  const text = readFileSync(path, 'utf8');
  return { name: basename(file, '.md'), title: /^# (.*)/.exec(text)?.[1] ?? '', path, text };
}

/** Pages link to one another as `registry.md#actions`, so that form is taken too. */
function findPage(pages: Page[], typed: string): Page {
  const asked = basename(typed.toLowerCase().replace(/#.*/, ''), '.md');
  const page = pages.find(({ name }) => name === (FORMER_NAMES.get(asked) ?? asked));
  if (page) return page;
  const meant = suggestion(
    asked,
    pages.map(({ name }) => name),
  );
  const fix = meant ? `Did you mean ${meant}?` : '"smith manual" lists the pages.';
  throw misuse(`The manual has no page ${oneLine(typed, 40)}. ${fix}`);
}

export default function manual(options: GlobalOptions, name?: string): ExitCode {
  const pages = listFolder(packagePath('docs'))
    .filter((file) => file.endsWith('.md'))
    .map(readPage)
    .sort((a, b) => Number(b.name === GUIDE) - Number(a.name === GUIDE));
  if (name !== undefined) {
    const page = findPage(pages, name);
    printResult(options, page, () => page.text.trimEnd());
    return EXIT.ok;
  }
  const listed = pages.map(({ name, title, path }) => ({ name, title, path }));
  printResult(options, listed, () =>
    screen('Manual', fields(listed.map(({ name, title }) => [name, title])), [
      `Read one with "smith manual PAGE". The files are in ${packagePath('docs')}.`,
    ]),
  );
  return EXIT.ok;
}

export function declare(command: Command): void {
  command
    .argument('[page]', 'the page to print')
    .summary('list the pages of the manual, or print one')
    .addHelpText('after', '\nExample:\n  smith manual guide | less')
    .action(action(manual));
}

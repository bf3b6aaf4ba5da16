// This module is `smith manual`, which lists or prints the pages of the installed release's manual. A root is committed
// and shared between hosts, so its files point to this command and hold no path.
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { suggestion } from '../../adapters/config/check.js';
import { listFolder } from '../../adapters/files/files.js';
import { packagePath } from '../../adapters/files/package-path.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { oneLine } from '../../domain/text.js';
import type { GlobalOptions } from '../context.js';
import { printResult } from '../output.js';
import { fields, screen } from '../render/screen.js';

interface Page {
  name: string;
  title: string;
  path: string;
  text: string;
}

function readPage(file: string): Page {
  const path = packagePath('docs', file);
  const text = readFileSync(path, 'utf8');
  return { name: basename(file, '.md'), title: /^# (.*)/.exec(text)?.[1] ?? '', path, text };
}

/** Pages link to one another as `registry.md#actions`, so that form is taken too. */
function findPage(pages: Page[], typed: string): Page {
  const wanted = basename(typed.toLowerCase().replace(/#.*/, ''), '.md');
  const page = pages.find(({ name }) => name === wanted);
  if (page) return page;
  const meant = suggestion(
    wanted,
    pages.map(({ name }) => name),
  );
  const fix = meant ? `Did you mean ${meant}?` : '"smith manual" lists the pages.';
  throw new SmithError(`The manual has no page ${oneLine(typed, 40)}. ${fix}`, EXIT.usage);
}

export default function manual(options: GlobalOptions, name?: string): ExitCode {
  const pages = listFolder(packagePath('docs'))
    .filter((file) => file.endsWith('.md'))
    .map(readPage);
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

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/platform/own-folders.js';

const filesIn = (folder: string) =>
  readdirSync(packagePath(folder), { recursive: true, encoding: 'utf8' })
    .filter((file) => /\.(md|ts|ya?ml|sh)$/.test(file) && !/(^|\/)(node_modules|\.local)\//.test(file))
    .map((file) => packagePath(folder, file));

const files = [packagePath('README.md'), ...['docs', 'examples', 'review-resilience', 'src'].flatMap(filesIn)];
const read = (file: string) => readFileSync(file, 'utf8');
const proseOf = (file: string) => read(file).replace(/^ *```[^]*?^ *```/gm, '');

/** As GitHub makes them from headings. */
const anchorsOf = (file: string) =>
  [...proseOf(file).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );

function resolves(link: string, from: string) {
  const [path, anchor] = link.split('#');
  const file = path ? resolve(dirname(from), path) : from;
  return existsSync(file) && (anchor === undefined || anchorsOf(file).includes(anchor));
}

test('every link and anchor in the Markdown files resolves', () => {
  const links = files
    .filter((file) => file.endsWith('.md'))
    .flatMap((file) =>
      [...proseOf(file).matchAll(/\]\((?!https?:)([^)\s]+)/g)].map(([, link]) => [link!, file] as const),
    );
  expect(links.length).toBeGreaterThan(50);
  expect(links.filter(([link, file]) => !resolves(link, file))).toEqual([]);
});

test('every page that a message, comment or example names exists', () => {
  const named = files.flatMap((file) =>
    [...read(file).matchAll(/(?:smith manual |(?<![\w/])docs\/(?=[a-z-]+\.md))([a-z-]+)(?:\.md)?(#[\w-]+)?/g)].map(
      ([, page, anchor = '']) => [`docs/${page}.md${anchor}`, file] as const,
    ),
  );
  expect(named.length).toBeGreaterThan(10);
  expect(named.filter(([link]) => !resolves(link, packagePath('README.md')))).toEqual([]);
});

test('a missing page or heading is noticed', () => {
  const links = ['docs/cli.md#exit-codes', 'docs/cli.md#exit-code', 'docs/clii.md'];
  expect(links.map((link) => resolves(link, packagePath('README.md')))).toEqual([true, false, false]);
});

import { chmodSync, lstatSync, readFileSync, renameSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { NoPlace, saveEntry } from '../../src/enroll/registry-file.js';
import { packagePath } from '../../src/platform/own-folders.js';
import { loadRegistry } from '../../src/registry/registry.js';
import { entry, registryOf, rootWith } from './files.js';

const HYPOTHESIS = `It's "fine": # no, {really} [é] 😀`;
const linesFor = (id: string) =>
  Object.entries({
    ...parse(entry())[0],
    id,
    enabled: false,
    owner_signoff: false,
    hypothesis: HYPOTHESIS,
    owner: 'no',
  }).map(([key, value]) => ({ key, value, comment: key === 'probe' ? 'Why,\ntargets: []' : undefined }));

const BLOCK = `# Ours, in Zürich.\n${registryOf({})}`;
const FLOW_ITEM = JSON.stringify(parse(entry())[0]);
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');

/** What was put into `before` to make `after`, if nothing else was changed. */
function inserted(before: Buffer, after: Buffer) {
  let at = 0;
  while (at < before.length && before[at] === after[at]) at++;
  const end = after.length - (before.length - at);
  return after.subarray(end).equals(before.subarray(at)) ? after.subarray(at, end) : undefined;
}

describe('a new entry leaves every byte that was there', () => {
  it.each<[string, string | Buffer]>([
    ['a block list', BLOCK],
    ['no final line end', BLOCK.trimEnd()],
    ['an empty file', ''],
    ['only comments', '# Nothing yet'],
    ['no targets key', 'version: 1\ndefaults:\n  timezone: UTC # ours\n'],
    ['the template', readFileSync(packagePath('review-resilience/smith/registry.yaml'))],
    ['an empty key before another', 'targets: # none yet\n\n# Shared.\ndefaults: { timezone: UTC }\n'],
    ['empty brackets', 'targets: [] # none yet\nversion: 1\n'],
    ['a flow list', `targets: [${FLOW_ITEM}]\n`],
    ['a flow list with a last comma', `targets:\n  [\n    ${FLOW_ITEM}, # first\n  ]\n`],
    ['JSON', JSON.stringify(parse(BLOCK), null, 4)],
    ['JSON with no targets', '{"targets":[]}'],
    ['keys after the list', `${BLOCK}\n# Shared.\ndefaults:\n  timezone: UTC\n`],
    ['a key right after the list', `${BLOCK}version: 1`],
    ['dashes at the margin', stringify(parse(BLOCK), { indentSeq: false })],
    [
      'an indent of four',
      stringify(parse(BLOCK), { indent: 4 }).replace('- id', '-   id').replace(/^ {6}/gm, '        '),
    ],
    ['a dash on a line of its own', BLOCK.replace('- id', '-\n    id')],
    ['all of it indented', `${BLOCK}version: 1\n`.replace(/^(?=.)/gm, '  ')],
    [
      'a last value of several lines',
      `${registryOf({ hypothesis: undefined })}    hypothesis: |\n      One.\n      # Two.\n`,
    ],
    ['document markers', `%YAML 1.1\n---\n${BLOCK}...\n---\n`],
    ['an anchor on the list', BLOCK.replace('targets:', '"targets": &all')],
    ['a broken entry', `${BLOCK}  - id: half-done\n`],
    ['CRLF', `${BLOCK}version: 1\n`.replaceAll('\n', '\r\n')],
    ['CR', BLOCK.replaceAll('\n', '\r')],
    ['a byte-order mark', `\ufeff${BLOCK}version: 1\n`],
    ['UTF-16LE', utf16(`${BLOCK}version: 1\n`.replaceAll('\n', '\r\n'))],
    ['UTF-16BE', utf16(BLOCK).swap16()],
  ])('with %s', async (_, content) => {
    const root = rootWith({ 'registry.yaml': content });
    const { targets } = loadRegistry(root);
    for (const id of ['new-one', 'new-two']) {
      const before = readFileSync(root.registry);
      await saveEntry(root, linesFor(id));
      expect(inserted(before, readFileSync(root.registry))?.length).toBeGreaterThan(0);
    }
    const added = { hypothesis: HYPOTHESIS, owner: 'no', enabled: false };
    expect(loadRegistry(root).targets).toMatchObject([...targets, { id: 'new-one', ...added }, { id: 'new-two' }]);
  });
});

it('keeps to the line ends of the file, keeps JSON valid, and leaves a comment with its key', async () => {
  const saved = async (content: string) => {
    const root = rootWith({ 'registry.yaml': content });
    await saveEntry(root, linesFor('new-one'));
    return readFileSync(root.registry, 'utf8');
  };
  expect(await saved(BLOCK.replaceAll('\n', '\r\n'))).not.toMatch(/[^\r]\n/);
  expect(JSON.parse(await saved(JSON.stringify(parse(BLOCK)))).targets).toHaveLength(2);
  expect(await saved(`${BLOCK}\n# Shared.\nversion: 1\n`)).toMatch(/120\n\n# Shared.\nversion: 1\n$/);
});

it.each(['targets: null\n', 'targets: ~\n', `x-all: &all\n${entry()}targets: *all\n`, '{"version": 1}'])(
  'refuses %j, where nothing can be added without a change',
  async (content) => {
    const root = rootWith({ 'registry.yaml': content });
    await expect(saveEntry(root, linesFor('new-one'))).rejects.toThrow(NoPlace);
    expect(readFileSync(root.registry, 'utf8')).toBe(content);
  },
);

it('writes through a link, keeps the permissions, and loses neither of two entries saved at once', async () => {
  const root = rootWith({ 'registry.yaml': BLOCK });
  const shared = join(root.dir, 'shared.yaml');
  renameSync(root.registry, shared);
  symlinkSync(shared, root.registry);
  chmodSync(shared, 0o640);
  await Promise.all([saveEntry(root, linesFor('new-one')), saveEntry(root, linesFor('new-two'))]);
  expect(loadRegistry(root).targets).toHaveLength(3);
  expect(lstatSync(root.registry).isSymbolicLink()).toBe(true);
  expect(statSync(shared).mode & 0o777).toBe(0o640);
});

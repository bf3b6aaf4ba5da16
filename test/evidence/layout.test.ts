import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format } from 'prettier';
import { expect, test } from 'vitest';
import verify from '../../src/cli/commands/verify.js';
import { appendAudit } from '../../src/evidence/audit-log.js';
import { hashesOfRecord } from '../../src/evidence/records.js';
import { sha256 } from '../../src/platform/digest.js';
import { RELEASES } from '../support/releases.js';
import { addRun, call, edit, scratchRoot } from './scratch.js';

const backwards = (_key, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;

const LAYOUTS: [string, (text: string) => string | Promise<string>][] = [
  ['Prettier', (text) => format(text, { parser: 'json', objectWrap: 'collapse' })],
  ['a minifier', (text) => JSON.stringify(JSON.parse(text))],
  [
    'tabs, escapes and 4.0 for 4',
    (text) => text.replace(/^ +/gm, '\t').replaceAll('-b"', '\\u002db"').replace(/: 4,/g, ': 4.0,'),
  ],
];

test.each([...LAYOUTS, ['another order of keys', (text) => JSON.stringify(JSON.parse(text), backwards)]])(
  'a record is whole after %s, and a changed value is still damage',
  async (_name, layOut) => {
    const root = scratchRoot();
    const file = await addRun(root, 'proxy', 1, { alertedAfter: null });
    const written = readFileSync(file, 'utf8');
    expect(readFileSync(root.audit, 'utf8')).toContain(`"sha256":"${sha256(written)}"`);
    writeFileSync(file, await layOut(written));
    expect(readFileSync(file, 'utf8')).not.toBe(written);
    expect(call(verify, root).json).toMatchObject({ ok: true, records: 1 });
    edit(file, (text) => text.replace('platform-team', 'another-team'));
    expect(call(verify, root).json).toMatchObject({ ok: false, records: 0 });
  },
);

test.each(LAYOUTS)('the records of 0.1.0 are whole after %s, and its log goes on', async (_name, layOut) => {
  const root = scratchRoot();
  cpSync(join(RELEASES, '0.1.0', 'root'), root.dir, { recursive: true });
  const files = readdirSync(root.runs).map((name) => join(root.runs, name));
  for (const file of files) writeFileSync(file, await layOut(readFileSync(file, 'utf8')));
  const { head } = call(verify, root).json;
  await appendAudit(root, { event: 'concern' });
  expect(call(verify, root, { json: true, head }).json).toMatchObject({ ok: true, records: files.length });
});

test('text that parsing would drop is no matter of layout', () => {
  expect(hashesOfRecord('{"verdict": "FAIL", "held": null}')).toBeDefined();
  expect(hashesOfRecord('{"verdict": "PASS", "verdict": "FAIL", "held": null}')).toBeUndefined();
  expect(hashesOfRecord('{"verdict": "FAIL", "held": 1e999}')).toBeUndefined();
});

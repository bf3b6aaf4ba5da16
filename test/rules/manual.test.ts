import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { CAUSES } from '../../scripts/docs/problems.js';
import { createProgram } from '../../src/cli/program.js';
import { DELIVERY_CODES } from '../../src/rules/delivery/problems.js';
import { FIRING_CODES } from '../../src/rules/scan/firing.js';

const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const flags = (await createProgram(['scan'])).commands
  .find((command) => command.name() === 'scan')!
  .options.map(({ long }) => long!);

test('the manual has an entry for each code of a problem, and for no other', () => {
  expect(Object.keys(CAUSES).sort()).toEqual([...FIRING_CODES, ...DELIVERY_CODES].sort());
});

test('the manual has every flag', () => {
  for (const flag of flags) expect(read('docs/commands.md')).toContain(`\`${flag}`);
});

test("the pull request's workflow uses flags that exist", () => {
  const { run } = parse(read('examples/pull-request/alerts.yml')).jobs.scan.steps.find(
    ({ name }: { name?: string }) => name === 'Scan',
  );
  expect(flags).toEqual(expect.arrayContaining(run.match(/--[\w-]+/g)));
});

import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { syntheticRun } from '../../bench/synthetic-run.js';
import { scaffold } from '../../src/adapters/config/scaffold.js';
import manual from '../../src/cli/commands/manual.js';
import { summaryScreen } from '../../src/cli/render/run.js';
import { FOLLOW_UPS } from '../../src/domain/evidence/follow-up.js';
import { call, scratchRoot } from '../evidence/scratch.js';

const page = (name?: string) => call((options) => manual(options, name), scratchRoot()).json;

test('every page that a new root points to can be printed from that root', () => {
  const root = scratchRoot();
  scaffold(root);
  const guide = readFileSync(root.readme, 'utf8');
  const named = [...guide.matchAll(/`smith manual (\w+)`/g)].map(([, name]) => name);
  expect(named).toContain('registry');
  for (const name of named) expect(page(name).text).toMatch(/^# /);
  expect(guide).not.toContain('docs/');
});

test('a page is found as a link spells it, and a slip gets a suggestion', () => {
  expect(page()).toContainEqual(expect.objectContaining({ name: 'registry' }));
  expect(page('docs/Registry.md#actions').name).toBe('registry');
  expect(() => page('regsitry')).toThrow('Did you mean registry?');
  expect(() => page('../README')).toThrow('has no page');
});

test('the closing screen names the kind of follow-up, and the manual defines each slug', () => {
  const record = syntheticRun({ target: 'proxy', startedAt: 0, alertedAfter: null });
  const screen = summaryScreen({ outcome: 'recorded', record, record_path: 'r.json', finding_path: 'f.md' });
  expect(screen).toContain('security architecture (niobe)');
  for (const [slug, kind] of Object.entries(FOLLOW_UPS)) {
    expect(page('concepts').text).toMatch(new RegExp(`\`${slug}\` +\\| ${kind}`, 'i'));
  }
});

import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { syntheticRun } from '../../bench/synthetic-run.js';
import { generatedPages } from '../../scripts/docs/pages.js';
import manual from '../../src/cli/commands/manual.js';
import { FOLLOW_UPS } from '../../src/findings/finding-text.js';
import { scaffold } from '../../src/registry/scaffold.js';
import { summaryScreen } from '../../src/run/run-screens.js';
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

test('the generated pages are up to date, and every key has a description', async () => {
  for (const [path, text] of await generatedPages()) {
    expect(readFileSync(path, 'utf8'), 'Run "npm run docs".').toBe(text);
  }
});

test('the guide is listed first, and every page of 0.2.0 still opens by its name', () => {
  expect(page()[0].name).toBe('guide');
  expect(page('tutorial')).toEqual(page('guide'));
  const names =
    'alerts approvals architecture cli clones concepts deploy enroll evidence game-days git performance probes recipes ' +
    'registry safety schedules sources';
  for (const name of names.split(' ')) expect(page(name)).toMatchObject({ name, text: expect.stringMatching(/^# /) });
});

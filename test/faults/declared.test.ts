// These tests say what `files` pins and hashes, what it refuses, and what validate offers a target that has none.

import { readFileSync, symlinkSync, truncateSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { undeclaredFiles, validateRoot } from '../../src/doctor/validation.js';
import { filesProblem, placeAction } from '../../src/faults/scripts/pinned-scripts.js';
import { renderValidation } from '../../src/registry/registry-screens.js';
import { cardOf } from '../../src/shared/target.js';
import { openSources } from '../../src/sources/open-sources.js';
import { registryOf } from '../registry/files.js';
import { sh, verbs, WorkTree } from './work-tree.js';

const COMMANDS = ['probe', 'service', 'denied', 'snapshot', 'alerts'];
const command = (name: string) => ({ type: 'command', run: [`./checks/${name}.sh`] });
const COVERED = {
  'actions/fault.sh': verbs('echo bad >live', '. ./lib.sh; cp good live; echo $node'),
  'actions/lib.sh': 'node=a',
  'actions/good': 'good',
  'actions/live': 'good',
  ...Object.fromEntries(COMMANDS.map((name) => [`checks/${name}.sh`, sh('grep -q good actions/live')])),
};
const BYSTANDERS = { 'actions/other.sh': sh('true'), 'actions/a.conf': '', 'history.txt': '' };

function declaring(files = ['actions/lib.sh', 'actions/good', 'actions/live']) {
  const tree = new WorkTree({ ...COVERED, ...BYSTANDERS }).use({
    inject: ['sh', 'actions/fault.sh', 'inject', 'history.txt'],
  });
  Object.assign(tree.target, {
    files,
    probe: command('probe'),
    service_probe: command('service'),
    must_deny: [command('denied')],
    snapshot_source: command('snapshot'),
    alert_source: [command('alerts')],
  });
  return tree;
}

test('the listed files and the programs are pinned, hashed and approved, and nothing else', () => {
  const tree = declaring().pin();
  const names = (paths: string[]) => paths.map((path) => basename(path)).sort();
  expect(names(tree.pinned.files.map(({ key }) => key))).toEqual(names(Object.keys(COVERED)));
  for (const name of Object.keys({ ...COVERED, ...BYSTANDERS })) {
    const before = tree.scripts();
    tree.write({ [name]: `${tree.read(name)}#` });
    const differing = Object.entries(tree.scripts()).filter(
      ([key, value]) => String(value) !== String(before[key as keyof typeof before]),
    );
    expect([name, differing.length]).toEqual([name, name in COVERED ? 3 : 0]);
  }
  expect(cardOf(tree.target)).not.toHaveProperty('files');
});

test('after a checkout the restore and a probe run from the copy, and both meet the live fault', async () => {
  const tree = declaring().inject();
  tree.write({ 'actions/lib.sh': 'node=b', 'actions/good': 'other', 'checks/service.sh': sh('true') });
  const place = (run: string[]) => placeAction({ run }, tree.pinned, tree.root, tree.changed, true);
  const { service } = openSources(tree.target, tree.root.home, { place });
  expect((await service.read()).status).toBe('down');
  expect(tree.run('restore')).toEqual({ code: 0, output: 'a', fromCopy: true });
  tree.remove('checks');
  expect([(await service.read()).status, tree.read('actions/live')]).toEqual(['up', 'good']);
});

test.each([
  ['actions/none.sh', /^files\[1\]: This file does not exist/],
  ['actions/*.sh', /takes no pattern/],
  ['actions', /a folder/],
  ['link.sh', /a symbolic link/],
  ['../../../outside.sh', /outside the root/],
  ['above/outside.sh', /outside the root/],
  ['registry.yaml', /Smith's own/],
  ['large', /^files: .* 32 MB/],
])('%s cannot be listed', (name, why) => {
  const tree = declaring();
  tree.write({ '../../../outside.sh': '', 'registry.yaml': '', large: '' });
  truncateSync(tree.path('large'), 32 * 1024 * 1024);
  symlinkSync('actions/lib.sh', tree.path('link.sh'));
  symlinkSync('../../..', tree.path('above'));
  expect(filesProblem(tree.target, tree.root)).toBeUndefined();
  expect(filesProblem({ ...tree.target, files: ['actions/lib.sh', name] }, tree.root)).toMatch(why);
});

test('validate prints a line that replaces the guess, and finds a listed file that has gone', () => {
  const tree = new WorkTree({ ...COVERED, 'actions/a, b.conf': '', 'actions/a.log': '' });
  const actions = { inject: '{ name: a, run: [./actions/fault.sh] }', restore: '{ name: b, run: ["true"] }' };
  const enroll = (files?: string) => tree.write({ 'registry.yaml': registryOf({ ...actions, files }) });
  enroll();
  const screen = renderValidation(validateRoot(tree.root), undeclaredFiles(tree.root), 'README.md');
  const line = /^ +files: (.*)/m.exec(screen)![1]!;
  expect(parse(line)).toEqual(['actions/a, b.conf', 'actions/lib.sh']);

  enroll(line);
  expect([validateRoot(tree.root).problems, undeclaredFiles(tree.root)]).toEqual([[], []]);
  tree.remove('actions/lib.sh');
  const [problem] = validateRoot(tree.root).problems;
  expect(problem).toMatchObject({ key: 'targets[0].files[1]', message: 'This file does not exist.' });
  expect(readFileSync(tree.root.registry, 'utf8').split('\n')[problem!.line! - 1]).toContain('lib.sh');
});

// These tests change a root between the inject and the restore, and check that the real fault is still undone.

import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, lstatSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { pinScripts } from '../../src/faults/scripts/pinned-scripts.js';
import { rootAt } from '../../src/platform/root.js';
import { sh, verbs, WorkTree } from './work-tree.js';

const SCRIPT = 'actions/fault.sh';
const MARKER = verbs('touch marker', 'rm -f marker', 'test -f marker');
const FROM_COPY = { code: 0, output: '', fromCopy: true };
const IN_PLACE = { code: 0, output: '', fromCopy: false };

test('an action whose files are unchanged is given as it is', () => {
  const tree = new WorkTree({ [SCRIPT]: MARKER, 'actions/a.log': '', 'health.json': '1', KILL_SWITCH: '' }).inject();
  tree.write({ [SCRIPT]: MARKER, 'actions/a.log': 'more', 'actions/new.sh': sh('true') });
  expect(tree.place('restore')).toMatchObject({ run: tree.target.restore.run, cwd: tree.root.home, fromCopy: false });
});

test.each<[string, (tree: WorkTree) => void]>([
  ['removed', (tree) => tree.remove(SCRIPT)],
  ['rewritten at the same length', (tree) => tree.write({ [SCRIPT]: MARKER.replace('rm -f', 'ls -d') })],
  ['no longer executable', (tree) => chmodSync(tree.path(SCRIPT), 0o644)],
])('a script that is %s runs from the copy', (_, change) => {
  const tree = new WorkTree({ [SCRIPT]: MARKER }).inject();
  change(tree);
  expect(tree.run('fault_check')).toEqual(FROM_COPY);
  expect(tree.run('restore')).toEqual(FROM_COPY);
  expect(tree.has('actions/marker')).toBe(false);
  expect(tree.run('fault_check').code).toBe(1);
});

// Hard links cannot reach another disk, which /dev/shm is. Many hosts forbid running programs from it, hence `sh`.
describe.each([tmpdir(), '/dev/shm'].filter(existsSync))('with the copy in %s', (disk) => {
  describe.each(['seen', 'not seen'])("and the inject's end %s", (end) => {
    test.each([
      ['cp', 'echo bad >live.conf', 'cp good.conf live.conf'],
      ['mv', 'mv live.conf live.off', 'mv live.off live.conf'],
      ['sed -i', 'sed -i.bak s/good/bad/ live.conf; rm *.bak', 'sed -i.bak s/bad/good/ live.conf; rm *.bak'],
      ['a swap', 'mv live.conf x; echo bad >live.conf', 'mv live.conf y; mv x live.conf; rm y'],
      ['a folder', 'mkdir off; mv live.conf off', 'mv off/live.conf .; rm -r off'],
    ])('a restore by %s reaches the real files', (_, inject, restore) => {
      const files = { 'actions/good.conf': 'good\n', 'actions/live.conf': 'good\n' };
      const tree = new WorkTree({ [SCRIPT]: verbs(inject, restore, '! cmp -s good.conf live.conf'), ...files });
      tree.use({ restore: ['sh', SCRIPT, 'restore'], fault_check: ['sh', SCRIPT, 'check'] }).inject(disk);
      expect(tree.changed).toEqual(['review-resilience/smith/actions/live.conf']);
      if (end === 'not seen') tree.changed = undefined;
      tree.remove(SCRIPT);
      if (end === 'seen') expect(tree.run('fault_check')).toEqual(FROM_COPY);
      expect(tree.run('restore')).toEqual(FROM_COPY);
      expect(readdirSync(tree.path('actions'))).toEqual(['good.conf', 'live.conf']);
      expect(lstatSync(tree.path('actions/live.conf')).isFile()).toBe(true);
      expect(tree.read('actions/live.conf')).toBe('good\n');
      expect(tree.run('fault_check').code).toBe(1);
    });
  });
});

test.each(['lib.sh', 'lib/net.sh', '../shared/net.sh', 'node.env'])('the library %s is pinned', (library) => {
  const path = join('actions', library);
  const tree = new WorkTree({ [SCRIPT]: verbs('true', `. ./${library}; echo $node`), [path]: 'node=a' }).inject();
  tree.write({ [path]: 'node=b' });
  expect(tree.run('restore')).toEqual({ ...FROM_COPY, output: 'a' });
  expect(tree.read(path)).toBe('node=b');
});

test('an unchanged Node script loads the pinned library', () => {
  const tree = new WorkTree({ 'actions/a.cjs': 'require("./b.cjs")', 'actions/b.cjs': 'console.log("old")' });
  tree.use({ restore: [process.execPath, 'actions/a.cjs'] }).pin();
  tree.write({ 'actions/b.cjs': 'console.log("new")' });
  expect(tree.run('restore').output).toBe('old');
});

test('a script that is a link finds the pinned library beside its target', () => {
  const tree = new WorkTree({
    'tools/a.sh': sh('. "$(dirname "$(realpath "$0")")/b.sh"'),
    'tools/b.sh': 'echo old',
    'actions/keep': '',
  });
  symlinkSync('../tools/a.sh', tree.path(SCRIPT));
  tree.inject().remove('tools');
  expect(tree.run('restore')).toEqual({ ...FROM_COPY, output: 'old' });
});

test('a script in the copy still reaches the rest of the root, and what lies above it', () => {
  const script = verbs('touch ../../../lab/a ../../../../b/c', 'rm ../../../lab/a ../../../../b/c');
  const tree = new WorkTree({ [SCRIPT]: script, '../../lab/keep': '', '../../../b/keep': '' }).inject();
  tree.remove('actions');
  expect(tree.run('restore')).toEqual(FROM_COPY);
  expect(['../../lab/a', '../../../b/c', 'actions'].filter(tree.has)).toEqual([]);
});

test.each([
  ['an argument', () => ['cp', 'good', 'live']],
  ['an absolute argument', (tree: WorkTree) => ['cp', tree.path('good'), tree.path('live')]],
  ['a flag', () => ['dd', 'if=good', 'of=live']],
  ['a shell line', () => ['sh', '-c', 'cat <good >live']],
])('a file that %s names is pinned', (_, restore) => {
  const tree = new WorkTree({ good: 'good', live: 'good', bad: 'bad' });
  tree.use({ inject: ['cp', 'bad', 'live'], restore: restore(tree) }).inject();
  tree.write({ good: 'of another branch' });
  expect(tree.run('restore')).toMatchObject({ code: 0, fromCopy: true });
  expect([tree.read('live'), tree.read('good')]).toEqual(['good', 'of another branch']);
});

test('a state that a program keeps stays live, while a file that git tracks is pinned', () => {
  const tree = new WorkTree({
    [SCRIPT]: verbs('true', 'cat state nodes'),
    'actions/state': 'up ',
    'actions/nodes': 'a',
  });
  execFileSync('sh', ['-c', 'git init -q && git add actions/nodes'], { cwd: tree.root.home });
  tree.inject().write({ 'actions/state': 'down ' });
  expect(tree.run('restore')).toEqual({ ...IN_PLACE, output: 'down a' });
  tree.write({ 'actions/nodes': 'b' });
  expect(tree.run('restore')).toEqual({ ...FROM_COPY, output: 'down a' });
});

test('a file that an inject removed just before a crash is not made to look present', () => {
  const script = verbs('rm ready', '[ -f ready ] || touch ready', '[ ! -f ready ]');
  const tree = new WorkTree({ [SCRIPT]: script, 'actions/ready': '' }).inject();
  tree.changed = undefined;
  expect([tree.run('fault_check'), tree.run('restore')]).toEqual([IN_PLACE, IN_PLACE]);
  expect(tree.has('actions/ready')).toBe(true);
});

test("code that changes during the inject is not taken for the fault's own", () => {
  const tree = new WorkTree({
    [SCRIPT]: verbs('echo exit 9 >lib.sh', '. ./lib.sh'),
    'actions/lib.sh': 'true',
  }).inject();
  expect(tree.changed).toEqual([]);
  expect(tree.run('restore')).toEqual(FROM_COPY);
});

describe.each(['seen', 'not seen'])("a script that the inject switches off, with the inject's end %s", (end) => {
  describe.each([
    ['its mode', 'chmod -x hook', 'chmod +x hook'],
    ['its name', 'mv hook hook.off', '[ -f hook ] || mv hook.off hook'],
  ])('by %s', (_, inject, restore) => {
    test.each([false, true])('is switched on again for real (after a checkout: %s)', (fromCopy) => {
      const tree = new WorkTree({ [SCRIPT]: verbs(inject, restore, '[ ! -x hook ]'), 'actions/hook': sh('true') });
      tree.inject();
      if (end === 'not seen') tree.changed = undefined;
      if (fromCopy) tree.remove(SCRIPT);
      expect([tree.run('fault_check'), tree.run('restore')]).toMatchObject([0, 0].map((code) => ({ code, fromCopy })));
      expect(lstatSync(tree.path('actions/hook')).mode & 0o100).toBe(0o100);
    });
  });

  test('is never the program of an action', () => {
    const tree = new WorkTree({ [SCRIPT]: verbs('touch marker; chmod -x fault.sh', 'rm marker') }).inject();
    if (end === 'not seen') tree.changed = undefined;
    expect([tree.run('restore'), tree.has('actions/marker')]).toEqual([FROM_COPY, false]);
  });
});

test.each([
  ['rewrites', 'echo other >good.conf; git add good.conf'],
  ['removes', 'git rm -qf good.conf'],
])("a checkout during the inject that %s the restore's data is told from the fault", (_, change) => {
  const inject = `echo bad >live.conf; git rm -qf lib.sh; ${change}`;
  const tree = new WorkTree({
    [SCRIPT]: verbs(inject, 'cp good.conf live.conf', 'grep -q bad live.conf'),
    'actions/lib.sh': 'true',
    'actions/good.conf': 'good',
    'actions/live.conf': 'good',
  });
  execFileSync('sh', ['-c', 'git init -q && git add .'], { cwd: tree.root.home });
  expect(tree.inject().changed).toEqual(['review-resilience/smith/actions/live.conf']);
  expect([tree.run('fault_check'), tree.run('restore')]).toEqual([FROM_COPY, FROM_COPY]);
  expect(tree.read('actions/live.conf')).toBe('good');
});

test("logs, pid files, locks and Smith's own files are never pinned", () => {
  const names = ['a.log', 'a.pid', 'a.lock', 'registry.yaml', 'audit.jsonl', 'KILL_SWITCH', '.inflight', 'health.json'];
  const files = Object.fromEntries([...names, 'runs/a.json', '.local/a.sh'].map((name) => [name, '']));
  const tree = new WorkTree({ 'fault.sh': MARKER, ...files }, './fault.sh').use({ restore: ['cat', ...names] });
  expect(tree.pin().pinned.files.map(({ key }) => key)).toEqual(['review-resilience/smith/fault.sh']);
});

test('absolute arguments follow a renamed root', () => {
  const tree = new WorkTree({ [SCRIPT]: MARKER });
  const sibling = `${tree.root.dir}-old/x`;
  tree.use({ restore: [tree.path(SCRIPT), 'restore', `--in=${tree.root.dir}`, sibling] }).inject();
  tree.rename();
  expect(tree.place('restore').run).toEqual([tree.path(SCRIPT), 'restore', `--in=${tree.root.dir}`, sibling]);
  expect(tree.run('restore')).toEqual(IN_PLACE);
  expect(tree.has('actions/marker')).toBe(false);
});

test.each(['a clone without the script', 'nothing'])('a root that gives way to %s still restores', (successor) => {
  const tree = new WorkTree({ [SCRIPT]: verbs('touch "$(cat where)"', 'rm "$(cat where)"') });
  tree.write({ 'actions/where': join(tree.top, 'fault') });
  const first = tree.inject().root.dir;
  if (successor !== 'nothing') {
    tree.root = rootAt(join(tree.top, 'clone'));
    cpSync(first, tree.root.dir, { recursive: true });
    tree.remove('actions');
  }
  rmSync(dirname(first), { recursive: true });
  expect(tree.run('restore')).toEqual(FROM_COPY);
  expect([join(tree.top, 'fault'), first].filter(existsSync)).toEqual([]);
});

test.each(['relative', 'absolute'])('a script outside the root is pinned, by its %s path', (form) => {
  const script = '../../../tools/fault.sh';
  const tree = new WorkTree({ [script]: MARKER }, script);
  if (form === 'absolute') tree.use({ inject: [tree.path(script), 'inject'], restore: [tree.path(script), 'restore'] });
  tree.inject().remove(script);
  expect(tree.run('restore')).toEqual(FROM_COPY);
  expect(readdirSync(tree.path('../../../tools'))).toEqual([]);
});

test.each(['actions/fault.sh', '../../../tools/bin/fault.sh'])('%s changes files above the root for real', (script) => {
  const tree = new WorkTree({}, script);
  const above = `cd ${relative(dirname(tree.path(script)), dirname(tree.root.dir))}`;
  tree.write({
    [script]: verbs(`${above}; touch fault; mv on off`, `${above}; rm -f fault; mv off on`),
    '../../../on': 'kept',
  });
  tree.inject().write({ [script]: sh('true') });
  expect(tree.run('restore')).toEqual(FROM_COPY);
  expect([['../../../fault', '../../../off'].filter(tree.has), tree.read('../../../on')]).toEqual([[], 'kept']);
});

test('what a daemon writes after the restore has ended reaches the real files', () => {
  const tree = new WorkTree({ [SCRIPT]: verbs('true', 'echo 1 >node.pid; mkdir data; pwd') }).inject();
  tree.remove(SCRIPT);
  execFileSync('sh', ['-c', 'echo 2 >>node.pid; touch data/a'], { cwd: tree.run('restore').output });
  expect([tree.read('actions/node.pid'), tree.has('actions/data/a')]).toEqual(['1\n2\n', true]);
});

test('a copy that is deleted under a running action takes no real file with it', () => {
  const tree = new WorkTree({ [SCRIPT]: MARKER, 'actions/keep': '' }).inject();
  tree.remove(SCRIPT);
  const placed = tree.place('restore');
  rmSync(tree.pinned.folder, { recursive: true });
  placed.finish();
  expect(readdirSync(tree.path('actions'))).toEqual(['keep', 'marker']);
  expect(tree.place('restore')).toMatchObject({ cwd: tree.root.home, fromCopy: false });
});

test('pinning throws where the copy cannot be written', () => {
  const tree = new WorkTree({ [SCRIPT]: MARKER, file: '' });
  expect(() => pinScripts(tree.target, tree.root, tree.path('file/pin'))).toThrow(/ENOTDIR/);
});

// These tests say what the hash of a target's scripts covers, and what fits in their pinned copy.

import { truncateSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { pinningWarnings } from '../../src/doctor/target-checks.js';
import { pinScripts } from '../../src/faults/scripts/pinned-scripts.js';
import { targetWith } from '../registry/files.js';
import { sh, WorkTree } from './work-tree.js';

const FILES = {
  'actions/fault.sh': sh('. "$here/../shared/net.sh"'),
  'actions/lib.sh': 'a=1\nb=2\n',
  'actions/lib/deep.py': '',
  'shared/net.sh': '',
  'good.conf': 'good\n',
  'actions/state.json': '1',
  'actions/node.pid': '1',
  'other/fault.sh': sh('true'),
  status: 'up',
};
const treeOf = (files: Record<string, string> = FILES) =>
  new WorkTree(files).use({
    restore: ['./actions/fault.sh', 'good.conf', 'actions/node.pid'],
    fault_check: ['grep', 'down', 'status'],
  });

test.each(Object.keys(FILES).map((name, index) => [name, index < 5] as const))(
  'a change to %s changes the hash: %s',
  (name, counts) => {
    const tree = treeOf();
    const before = tree.pin().pinned.hash;
    tree.write({ [name]: `${tree.read(name)}#` });
    expect(tree.hash() !== before).toBe(counts);
  },
);

test('the hash is the one that release 0.2.0 gave these files', () => {
  expect(treeOf().hash()).toBe('da436a375446439b7979a361f4a091ca8a041f21bba010c83a94c4d1a1b8f720');
});

test('the hash is the same in a clone elsewhere, with Windows line ends', () => {
  const crlf = Object.entries(FILES).map(([name, text]) => [name, text.replaceAll('\n', '\r\n')]);
  expect(treeOf().hash()).toMatch(/^[0-9a-f]{64}$/);
  expect(treeOf(Object.fromEntries(crlf)).hash()).toBe(treeOf().hash());
});

test("actions that name only the host's programs and files have no hash, and nothing is copied", () => {
  const tree = new WorkTree(FILES).use({
    inject: ['/bin/sh', '-c', 'x'.repeat(5000)],
    restore: [process.execPath, '/etc/hosts', '/usr/bin/ldd'],
    fault_check: ['status'],
  });
  expect(tree.pin().pinned).toMatchObject({ hash: null, files: [] });
});

test('named files fit first, then code, and doctor says what does not', () => {
  const tree = treeOf();
  expect(pinningWarnings(tree.target, tree.root)).toEqual([]);
  truncateSync(tree.path('actions/state.json'), 33 * 1024 * 1024);
  expect(pinningWarnings(tree.target, tree.root)).toEqual([expect.stringMatching(/^Some data files .* 32 MB/)]);
  tree.write(Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`actions/a${index}.txt`, ''])));
  const names = tree.pin().pinned.files.map(({ key }) => basename(key));
  expect(names).toHaveLength(500);
  expect(names.slice(0, 7)).toEqual(['fault.sh', 'good.conf', 'status', 'net.sh', 'lib.sh', 'deep.py', 'a0.txt']);
  truncateSync(tree.path('good.conf'), 33 * 1024 * 1024);
  expect(pinningWarnings(tree.target, tree.root)).toEqual([expect.stringMatching(/^A file that the action restore/)]);
});

test('a built-in fault has no hash, and its ssh settings are pinned', () => {
  const { root } = new WorkTree({ 'ssh/config': 'Host b', restore: '' });
  const fault = '{ type: process, mode: freeze, pid_file: /run/b.pid, via: { ssh: b, ssh_config: ssh/config } }';
  const pinned = pinScripts(targetWith({ inject: undefined, restore: undefined, fault }), root, join(root.dir, 'pin'));
  expect(pinned).toMatchObject({ hash: null, files: [{ key: 'review-resilience/smith/ssh/config' }] });
});

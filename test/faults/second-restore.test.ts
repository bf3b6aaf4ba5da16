// This test checks that a restore from the copy is only as good as its second run, whose reload meets the real files.

import { expect, test } from 'vitest';
import type { JournalState } from '../../src/journal/state.js';
import { realOutside } from '../../src/run/real-host.js';
import { verbs, WorkTree } from './work-tree.js';

test.each([
  ['[ ! -f node.off ] || mv node.off node.conf', 0, 'on\n'],
  ['mv node.off node.conf', 1, 'off\n'],
])('a restore that does "%s" and reloads exits with %i', async (move, code, loaded) => {
  const tree = new WorkTree({ 'actions/node.conf': '' });
  const reload = `if [ -f '${tree.path('actions/node.conf')}' ]; then echo on; else echo off; fi >'${tree.top}/loaded'`;
  tree.write({ 'actions/fault.sh': verbs(`mv node.conf node.off; ${reload}`, `${move}; ${reload}`) });
  tree.inject().remove('actions/fault.sh');
  const state = {
    pinned: { target: tree.target, checkout: tree.root.dir },
    armed: { folder: tree.top, scripts: tree.pinned },
    inject: {},
    injectEnded: { changed: tree.changed },
    restores: [],
  } as unknown as JournalState;

  const result = await realOutside(tree.root, 'run', state).act('restore');
  expect([result, tree.read(`${tree.top}/loaded`)]).toEqual([{ ended: 'exited', code }, loaded]);
});

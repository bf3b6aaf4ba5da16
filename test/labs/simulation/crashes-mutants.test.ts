// Each test takes one safeguard of the restore out of the source, and expects the simulator to notice.

import { expect, test } from 'vitest';
import type * as crashes from '../../simulation/crashes.js';
import { type Change, withChange } from '../../simulation/mutant.js';

const SLICE = 1000;

const SAFEGUARDS: [name: string, ...changes: Change[]][] = [
  [
    'the failsafe acts when the lease expires',
    ['journal/state.ts', 'leaseAgeMs(state, now) >= state.pinned.target.failsafe_seconds * 1000', 'false'],
  ],
  ['a worker replaces a lost failsafe', ['run/drive.ts', 'void keepFailsafe(run, () => isOver);', '']],
  ['a restorer ends an inject that is still running', ['run/restore.ts', 'await endInject(run);', 'undefined;']],
  [
    'a restorer outlasts the action of the one before',
    ['run/restore.ts', 'await outlastOrphans(run, mayAct); let', 'let'],
    ['run/restore.ts', "outside.stateOf(action.process) !== 'running'", 'true'],
  ],
  [
    'a dead or frozen restorer is passed over',
    ['run/restore.ts', 'isPresent(run.state, restorer, run.view)', 'restorer'],
  ],
  ['a restorer that lost its turn starts nothing', ['run/restore.ts', 'return mayAct() && others', 'return others']],
  [
    'the injector reads the stop after its claim',
    ['run/inject.ts', 'return !withheld;', 'return !(withheld = undefined);'],
  ],
  [
    'a run is injected only once',
    ['run/inject.ts', 'run.state.armed ? SECOND_TIME : outside.prepare()', 'outside.prepare()'],
    ['run/inject.ts', 'isFirst ? undefined : SECOND_TIME', 'undefined'],
  ],
  ['the first record stands', ['journal/state.ts', 'state.ending ??= line.ending', 'state.ending = line.ending']],
  ['the inject is synced to the disk', ['journal/journal-file.ts', "'armed', 'inject',", "'armed',"]],
  ['the record is synced before it is stored', ['journal/journal-file.ts', "'restored', 'ending',", '']],
  [
    'the journal has a second copy',
    ['journal/journal-file.ts', 'for (const file of this.files)', 'for (const file of this.files.slice(0, 1))'],
  ],
];

test.each(SAFEGUARDS)('a promise is broken unless %s', async (_, ...changes) => {
  const { firstBrokenCrash } = await withChange<typeof crashes>('crashes.ts', ...changes);
  expect(await firstBrokenCrash(0, SLICE)).toMatch(/^Seed/);
});

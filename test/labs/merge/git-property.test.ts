import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { has } from '../../support/programs.js';
import { type Clone, FAIL, repository } from './repository.js';

const HISTORIES = Number(process.env.HISTORIES ?? 4);
const EDITS = 25;

const isOnTopic = (clone: Clone) => clone.git('branch', '--show-current') === 'topic';

async function pull(clone: Clone, how: 'merge' | 'rebase') {
  clone.git('fetch');
  await clone.through(how, 'origin/main');
}

async function finishTopic(clone: Clone, ...how: string[]) {
  if (!clone.git('branch', '--list', 'topic')) return;
  clone.git('switch', 'main');
  await clone.through('merge', ...how, 'topic');
  clone.commit();
  clone.git('branch', '-D', 'topic');
}

async function push(clone: Clone, how: 'merge' | 'rebase') {
  await pull(clone, how);
  clone.git('push', 'origin', 'HEAD:main');
}

const STEPS: Record<string, (clone: Clone) => unknown> = {
  pass: (clone) => clone.commitRun(),
  fail: (clone) => clone.commitRun(FAIL),
  other: (clone) => clone.commitRun({ target: 'mesh' }),
  switch: (clone) => clone.tries('switch', isOnTopic(clone) ? 'main' : 'topic') || clone.git('switch', '-c', 'topic'),
  merge: (clone) => finishTopic(clone),
  squash: (clone) => finishTopic(clone, '--squash'),
  pull: (clone) => pull(clone, 'merge'),
  rebase: (clone) => pull(clone, 'rebase'),
  push: (clone) => push(clone, 'merge'),
  rebaseAndPush: (clone) => push(clone, 'rebase'),
};
const RUNS = ['pass', 'fail', 'other'];

const otherDigit = (text: string, pick: number) => {
  const digits = [...text.matchAll(/\d/g)];
  const { index, 0: digit } = digits[pick % digits.length]!;
  return `${text.slice(0, index)}${(Number(digit) + 1) % 10}${text.slice(index + 1)}`;
};

/** Each gives the file that it changes, and its new text. */
function editsOf({ root }: Clone, pick: number): [string, string | null][] {
  const names = readdirSync(root.runs);
  const record = join(root.runs, names[pick % names.length]!);
  const [text, log] = [readFileSync(record, 'utf8'), readFileSync(root.audit, 'utf8')];
  const lines = log.split(/(?<=\n)/);
  const at = pick % lines.length;
  return [
    [record, otherDigit(text, pick)],
    [record, null],
    [record.replace(/(\.\d+)?\.json$/, '.99.json'), text],
    [root.audit, otherDigit(log, pick)],
    [root.audit, lines.toSpliced(at, 1).join('')],
    [root.audit, lines.toSpliced(at, 0, lines[at]!).join('')],
  ];
}

test.skipIf(!has('git'))(
  'random runs, branches, merges and rebases in three clones lose nothing, and any one edit is then caught',
  { timeout: HISTORIES * 120_000 },
  async () => {
    const step = fc.tuple(fc.nat(2), fc.constantFrom(...RUNS, 'switch', ...Object.keys(STEPS)));
    const history = fc.array(step, { minLength: 25, maxLength: 35 });
    const edits = fc.array(fc.tuple(fc.nat(5), fc.nat(100_000)), { minLength: EDITS, maxLength: EDITS });
    const property = fc.asyncProperty(fc.noBias(history), fc.noBias(edits), async (steps, picks) => {
      const clone = repository();
      const clones = [clone(), clone(), clone()];
      const ids = [await clones[0]!.commitRun()];
      for (const [who, name] of steps) {
        const result = await STEPS[name]!(clones[who]!);
        if (RUNS.includes(name)) ids.push(result as string);
        clones[who]!.runs();
      }
      for (const each of clones) {
        await finishTopic(each);
        await push(each, 'merge');
      }
      for (const each of clones) await pull(each, 'merge');
      const fresh = clone();
      for (const each of [...clones, fresh]) expect(each.runs()).toEqual(ids);
      expect(fresh.verify()).toMatchObject({ ok: true, unrecorded: [], dropped: [] });
      const failures = steps.filter(([, name]) => name === 'fail');
      expect(fresh.git('ls-files', 'findings').split('\n').filter(Boolean)).toHaveLength(failures.length);

      for (const [kind, pick] of picks) {
        const [file, text] = editsOf(fresh, pick)[kind]!;
        if (text === null) rmSync(file);
        else writeFileSync(file, text);
        expect(fresh.verify().ok, `edit ${kind} at ${pick}`).toBe(false);
        rmSync(file, { force: true });
        fresh.git('checkout', '.');
      }
      expect(fresh.verify().ok).toBe(true);
    });
    await fc.assert(property, { seed: 2027, numRuns: HISTORIES, endOnFailure: true });
  },
);

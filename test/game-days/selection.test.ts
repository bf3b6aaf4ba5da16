import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import {
  type Day,
  dayExitCode,
  dayTerms,
  endingAfter,
  type GameDaySelection,
  inOrder,
  KILLED,
  lostRun,
  planObjection,
  type TurnResult,
} from '../../src/game-days/day.js';
import { select } from '../../src/game-days/select-targets.js';
import { rootAt } from '../../src/platform/root.js';
import { cameDueAt } from '../../src/schedules/due-times.js';
import type { TargetSettings } from '../../src/shared/target.js';
import { World } from '../support/world.js';

const world = await World.start();
const root = rootAt(mkdtempSync(join(tmpdir(), 'smith-day-')));
mkdirSync(root.home, { recursive: true });
afterAll(async () => {
  await world.close();
  rmSync(root.dir, { recursive: true });
});

async function selectFrom(targets: Record<string, unknown>[], selection: Partial<GameDaySelection>) {
  writeFileSync(root.registry, stringify({ targets: targets.map((target) => world.target(target)) }));
  const selected = await select(root, { targets: [], ...selection });
  return { ...selected, ids: selected.plan.map(({ target }) => target) };
}

describe('choosing the targets of a game day', () => {
  const registry = [
    { id: 'prod-edge', env: 'prod', staging_twin: 'edge', tags: ['Edge'] },
    { id: 'mesh', tags: 2027 },
    { id: 'edge', tags: 'edge' },
    { id: 'off', enabled: false, tags: ['edge'] },
  ];

  test.each<[Partial<GameDaySelection>, string[]]>([
    [{ all: true }, ['mesh', 'edge']],
    [{ all: true, prod: true }, ['edge', 'prod-edge', 'mesh']],
    [{ due: true, tags: ['EDGE'] }, ['edge']],
    [{ tags: ['edge', '2027'] }, ['mesh', 'edge']],
    [{ tags: ['2027'], targets: ['prod-edge'] }, ['prod-edge', 'mesh']],
    [{ targets: ['mesh', 'prod-edge', 'mesh', 'typo', 'edge'] }, ['mesh', 'edge', 'prod-edge', 'typo']],
  ])('%j takes %j', async (selection, ids) => expect((await selectFrom(registry, selection)).ids).toEqual(ids));

  test('says which prod targets it left out, and refuses a tag that nothing has', async () => {
    expect((await selectFrom(registry, { tags: ['edge'] })).prod_left_out).toEqual(['prod-edge']);
    await expect(selectFrom(registry, { tags: ['egde'] })).rejects.toThrow(/The tags are: 2027, edge/);
  });

  test('never drops an entry that is not valid in silence', async () => {
    const withTypo = [...registry, { id: 'broken', tgas: ['edge'] }];
    expect((await selectFrom(withTypo, { due: true })).plan.at(-1)).toMatchObject({ target: 'broken', card: null });
    expect((await selectFrom(withTypo, { tags: ['edge'] })).unreadable).toEqual(['broken']);
    await expect(selectFrom(withTypo, { targets: ['edge', 'broken'] })).rejects.toThrow(/tgas/);
  });

  test('tags and signed_approval leave the definition as it is', async () => {
    const hashWith = async (keys: object) =>
      (await selectFrom([{ id: 'edge', ...keys }], { all: true })).plan[0]!.definition_hash;
    expect(await hashWith({ tags: ['edge'], signed_approval: true })).toBe(await hashWith({}));
    expect(await hashWith({ min_hold_seconds: 1 })).not.toBe(await hashWith({}));
  });

  test('keeps each target once, and every twin before its prod target', () => {
    const find = (id: string) => ({ env: +id > 4 ? 'prod' : 'staging', staging_twin: `${+id % 3}` }) as TargetSettings;
    const property = fc.property(fc.array(fc.nat(9).map(String)), (ids) => {
      const order = inOrder(ids, find);
      expect([...order].sort()).toEqual([...new Set(ids)].sort());
      for (const id of order.filter((it) => +it > 4))
        expect(order.indexOf(`${+id % 3}`)).toBeLessThan(order.indexOf(id));
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('one approval for several targets', () => {
  const planOf = async (...targets: object[]) =>
    (
      await selectFrom(
        targets.map((keys, index) => ({ id: `t${index}`, blast_radius: 'low', ...keys })),
        { all: true },
      )
    ).plan;

  test('meets the strictest terms of those that need one', async () => {
    expect(dayTerms(await planOf({ blast_radius: 'trivial', approvers: ['dan'] }))).toBeNull();
    const plan = await planOf(
      { approvers: ['ana', 'Ben'] },
      { approvers: ['ben', 'cleo'], approval_timeout_seconds: 60 },
      { blast_radius: 'trivial', approvers: ['dan'] },
      { blast_radius: 'trivial', signed_approval: 'yes' },
    );
    expect(dayTerms(plan)).toEqual({ approvers: ['Ben'], signed: true, timeout_seconds: 60 });
    expect(planObjection(plan)).toBeUndefined();
  });

  test('is impossible when the lists share no name', async () => {
    expect(planObjection(await planOf({ approvers: 'ana' }, {}, { approvers: 'ben' }))).toMatch(
      /t0 \(ana\); t2 \(ben\)/,
    );
  });
});

describe('the results of a game day', () => {
  const recorded = (changes: object) =>
    ({ outcome: 'recorded', verdict: 'PASS', abort_reason: null, restore_confirmed: true, ...changes }) as TurnResult;
  const results = {
    pass: recorded({}),
    fail: recorded({ verdict: 'FAIL' }),
    aborted: recorded({ verdict: 'ABORTED', abort_reason: 'unhealthy_baseline', restore_confirmed: null }),
    refused: { outcome: 'refused', target: 'a', gate: 'cooldown', reason: '' } as const,
    critical: recorded({ verdict: 'ABORTED', abort_reason: 'failed_open', is_critical: true }),
    killed: recorded({ verdict: 'ABORTED', abort_reason: 'kill_switch' }),
    unconfirmed: recorded({ restore_confirmed: false }),
    stranded: lostRun('a', true),
  };

  test('that let it go on are those that leave nothing to look after', () => {
    const goOn = Object.entries(results).flatMap(([name, result]) => (endingAfter('a', result) ? [] : name));
    expect(goOn).toEqual(['pass', 'fail', 'aborted', 'refused']);
  });

  test.each<[(keyof typeof results | null)[], number]>([
    [['pass', 'pass'], 0],
    [['refused', 'pass'], 5],
    [['fail', 'refused'], 3],
    [['fail', 'aborted', 'pass'], 4],
    [['pass', null], 4],
    [['aborted', 'unconfirmed', null], 6],
    [['stranded'], 6],
  ])('%j exit %i', (names, code) => {
    const turns = names.map((name) => ({ target: 'a', run_id: 'a', result: name && results[name] }));
    const day: Day = { id: 'day', turns, ending: names.includes(null) ? KILLED : null };
    expect(dayExitCode(day)).toBe(code);
  });
});

test.each([
  ['0 10 * * tue', '2027-01-05T09:00:04Z', true],
  ['0 10 * * tue', '2027-07-06T08:00:00Z', true],
  ['0 10 * * tue', '2027-01-05T10:00:04Z', false],
  ['0 10 * * tue', '2027-01-05T09:01:00Z', false],
  ['0 10 * * tue', '2027-01-05T08:59:59Z', false],
  ['0 10 * * tue', '2027-01-06T09:00:00Z', false],
  ['0 10 6 * sun', '2027-01-06T09:00:00Z', true],
  ['0 10 6 * sun', '2027-01-03T09:00:00Z', true],
])('the schedule %s in Berlin explains a run at %s: %s', (cron, at, isDue) => {
  expect(cameDueAt({ schedule: { cron, timezone: 'Europe/Berlin' } }, Date.parse(at))).toBe(isDue);
});

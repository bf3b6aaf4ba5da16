import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { syntheticPath } from '../../bench/synthetic-path.js';
import { syntheticRun } from '../../bench/synthetic-run.js';
import verify from '../../src/cli/commands/verify.js';
import { damagedRecordOf, sealed } from '../../src/evidence/audit-lines.js';
import { decidingRecords } from '../../src/evidence/record-index.js';
import { recordNames } from '../../src/evidence/records.js';
import { isProof, LAST_RUNS, whyDue } from '../../src/evidence/standing.js';
import { trustedRecords } from '../../src/evidence/trust.js';
import { listUnrecovered } from '../../src/evidence/unrecovered.js';
import { sha256 } from '../../src/platform/digest.js';
import { changeStamp } from '../../src/platform/files.js';
import { packagePath } from '../../src/platform/own-folders.js';
import { fromRoot } from '../../src/platform/root.js';
import { coverageOf, lapsedTargets } from '../../src/rules/coverage/coverage.js';
import { receiptsIn } from '../../src/rules/coverage/drilled-routes.js';
import { LAST_TRIALS, trialsIn } from '../../src/rules/coverage/read-coverage.js';
import { findObstacle } from '../../src/run/gates.js';
import { groupBy } from '../../src/shared/group.js';
import { dayOf } from '../../src/shared/text.js';
import { readStatus } from '../../src/status/overview.js';
import { until } from '../support/wait.js';
import { addProd } from './prod.js';
import { addRun, baseRecord, call, daysAgo, edit, scratchRoot, UNCONFIRMED } from './scratch.js';

const TARGETS = ['node-a', 'node-b', 'node-c'];
const RULES = ['NodeDown', 'DiskFull'];

function dice(seed: number) {
  let rolls = 0;
  const below = (count: number) => parseInt(sha256(`${seed} ${rolls++}`).slice(0, 8), 16) % count;
  return { below, pick: <T>(...items: T[]) => items[below(items.length)]! };
}

function randomRun({ pick }: ReturnType<typeof dice>, target: string, days: number, mayDrill = false) {
  const plan = pick({}, {}, {}, {}, { alertedAfter: null }, { alertedAfter: null }, { detectedAfter: 40 });
  const run = syntheticRun({ target, startedAt: daysAgo(days), definitionHash: pick('new', 'new', 'old'), ...plan });
  const rule = { name: pick(...RULES), group: 'edge', place: 0, hash: pick('new', 'new', 'old') };
  const path = syntheticPath(run, 'server', rule, pick(null, null, null, 'It was already pending.'));
  path.stages.delivered = pick(null, path.stages.firing);
  if (mayDrill && pick(true, false, false)) {
    const ways = [{ hash: pick(...RULES, 'gone'), integrations: ['webhook'] }];
    run.timeline.drill = { route: { server: 'alertmanager', ways } };
    run.alert.delivery_checked = true;
  }
  const scripts = pick({}, { scripts_hash: 'new' }, { scripts_hash: 'old' });
  return { ...run, ...scripts, ...pick({}, { alert_path: path }, { alert_path: path }) };
}

/** What `status` and `due` make of these records. */
const lastRuns = ({ records, damage }) => ({
  damage,
  targets: TARGETS.map((id) => {
    const own = records.map(({ record }) => record).filter(({ target }) => target === id);
    const bars = ['new', 'old'].flatMap((definitionHash) =>
      ['new', 'old'].map((scriptsHash) => ({ definitionHash, scriptsHash, retestDays: 1, nowMs: daysAgo(0) })),
    );
    return [own.at(-1), own.findLast(isProof), bars.map((bar) => whyDue(own, bar))];
  }),
});

/** What `coverage` and `due --live` make of them. */
function covered({ records, damage }) {
  const rules = RULES.map((name) => ({
    scanned: { name, group: 'edge', severity: null, problems: [], firing: 'can_fire', delivery: 'routed' },
    place: 0,
    hash: 'new',
    ways: [{ hash: name, integrations: ['webhook'] }],
    courses: () => [{ routes: [{ route: { hasIntegration: true }, way: { hash: name } }] }],
  }));
  const input = {
    nowMs: daysAgo(0),
    servers: [{ keys: ['server'], alertmanagers: ['alertmanager'], routes: RULES, rules, unreadable: [] }],
    trials: records.flatMap(({ record }) => trialsIn(record)),
    receipts: records.flatMap(({ record }) => receiptsIn(record)),
    aims: [],
    retestDays: new Map(TARGETS.slice(1).map((id) => [id, 8])),
    damagedOn: new Map(damage.flatMap(damagedRecordOf).map(({ id, day }) => [id, day])),
    ignore: [],
  };
  return { damage, coverage: coverageOf(input), lapsed: lapsedTargets(input) };
}

const VIEWS = [
  [LAST_RUNS, lastRuns],
  [LAST_TRIALS, covered],
] as const;

test('the records that a view keeps give the answer that all of them give', () => {
  for (let seed = 0; seed < 300; seed++) {
    const die = dice(seed);
    const targets = TARGETS.slice(die.below(3));
    const all = Array.from({ length: 25 }, (_, day) => randomRun(die, die.pick(...targets), 25 - day, true));
    const among = (records) => ({ records: records.map((record) => ({ record })), damage: [] });
    for (const [view, answer] of VIEWS) {
      const kept = [...groupBy(all, ({ target }) => target).values()].flatMap((own) => view.deciding(own));
      expect(answer(among(all.filter((run) => kept.includes(run)))), `seed ${seed}`).toEqual(answer(among(all)));
    }
  }
});

/** 102 records and their lines, written as by a release that kept no index. */
function largeRoot(die: ReturnType<typeof dice>) {
  const root = scratchRoot(...TARGETS);
  let [log, heads] = ['', [] as string[]];
  for (let days = 113; days > 11; days--) {
    const record = randomRun(die, TARGETS[days % 3]!, days);
    const { target, run_id, verdict, timestamp } = record;
    const [file, text] = [
      join(root.runs, `${dayOf(timestamp)}-${target}.json`),
      `${JSON.stringify(record, null, 2)}\n`,
    ];
    fs.writeFileSync(file, text);
    const event = { event: 'record', target, run_id, verdict, path: fromRoot(root, file), sha256: sha256(text) };
    const { line, hash } = sealed(event, undefined, heads);
    [log, heads] = [log + line, [hash]];
  }
  fs.writeFileSync(root.audit, log);
  return root;
}

const indexOf = (root) => join(root.local, 'last-runs-index');

const settled = (root) =>
  until('the files to be old enough for an index', () =>
    [root.audit, ...recordNames(root).map((name) => join(root.runs, name))].every(
      (file) => changeStamp(file) === changeStamp(file),
    ),
  );

/** Twice: with the index from before a change, and with the one that this leaves. */
async function expectSameAnswers(root, step: string) {
  await settled(root);
  const full = trustedRecords(root);
  for (const [view, answer] of [...VIEWS, ...VIEWS])
    expect(answer(decidingRecords(root, view)), step).toEqual(answer(full));
  expect(readStatus(root).unrecovered, step).toEqual(listUnrecovered(root));
}

function editInSecret(file: string, change: (text: string) => string) {
  fs.utimesSync(file, 1e9, 1e9);
  return async (root) => {
    await expectSameAnswers(root, 'before an edit in secret');
    edit(file, change);
    fs.utimesSync(file, 1e9, 1e9);
  };
}

test.each([1, 2])('the index changes no answer, whatever becomes of the evidence (seed %i)', async (seed) => {
  const die = dice(seed);
  const root = largeRoot(die);
  const anyFile = () => join(root.runs, die.pick(...recordNames(root)));
  const addAny = (days: number) => {
    const target = die.pick(...TARGETS);
    return addRun(root, target, days, {}, () => randomRun(die, target, days));
  };
  const changes = {
    'a new run': () => addAny(die.below(1000) / 100),
    'a run from the future': () => addAny(-3),
    'an unconfirmed recovery': () => addRun(root, 'node-b', 200, UNCONFIRMED),
    'a record edited in secret': () => editInSecret(anyFile(), (text) => text.replace('platform', 'PLATFORM'))(root),
    'a line edited in secret': () => editInSecret(root.audit, (text) => text.replace('node-a', 'node-z'))(root),
    'a record removed': () => fs.rmSync(anyFile()),
    'a record renumbered': (file = anyFile()) => fs.renameSync(file, file.replace('.json', '.7.json')),
    'a record copied': (file = anyFile()) => fs.copyFileSync(file, file.replace('.json', '.8.json')),
    'a record given any name': () => fs.renameSync(anyFile(), join(root.runs, 'moved.json')),
    "another tool's record": () =>
      fs.writeFileSync(
        join(root.runs, die.pick('other.json', '2026-01-05-node-c.9.json')),
        JSON.stringify({ ...baseRecord('node-c'), timestamp: new Date(daysAgo(0.001)).toISOString() }),
      ),
    'the log cut': () => fs.truncateSync(root.audit, die.below(fs.statSync(root.audit).size)),
    'the index torn': () => fs.truncateSync(indexOf(root), 300),
    'the index corrupt': () => edit(indexOf(root), (text) => text.replace(/"deciding":.*/, '"deciding":[]}')),
  };
  const waiting = Object.keys(changes);
  await expectSameAnswers(root, 'at first');
  while (waiting.length > 0) {
    const [step] = waiting.splice(die.below(waiting.length), 1);
    const [log, names] = [fs.readFileSync(root.audit), recordNames(root)];
    const files = names.map((name) => fs.readFileSync(join(root.runs, name)));
    await changes[step]();
    await expectSameAnswers(root, step);
    // Damage that stayed would keep its target out of the index, and so hide a fault in it.
    if (trustedRecords(root).damage.length === 0 && step !== "another tool's record") continue;
    for (const name of recordNames(root)) if (!names.includes(name)) fs.rmSync(join(root.runs, name));
    for (const [index, name] of names.entries()) {
      const file = join(root.runs, name);
      if (!fs.existsSync(file) || !fs.readFileSync(file).equals(files[index])) fs.writeFileSync(file, files[index]);
    }
    fs.writeFileSync(root.audit, log);
    await expectSameAnswers(root, `${step}, undone`);
  }
});

test('the second look reads few records, and after a run only those of its target besides', async () => {
  const root = largeRoot(dice(3));
  await settled(root);
  const read = () => decidingRecords(root, LAST_RUNS).names;
  expect(read()).toHaveLength(102);
  expect(read().length).toBeLessThanOrEqual(21);
  await addRun(root, 'node-a', 1);
  const [own, others] = [true, false].map((isOwn) => (name) => name.includes('node-a') === isOwn);
  const names = read();
  expect(names.filter(own)).toHaveLength(35);
  expect(names.filter(others).length).toBeLessThanOrEqual(14);
});

test('an index that cannot be read or written is no error', async () => {
  const root = largeRoot(dice(4));
  fs.mkdirSync(indexOf(root), { recursive: true });
  await expectSameAnswers(root, 'a folder in its place');
});

test('the index follows git, even where no file changes', async () => {
  const root = largeRoot(dice(5));
  const git = (...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
      cwd: root.dir,
      stdio: 'ignore',
    });
  async function runOn(branch: string, days: number) {
    git('checkout', '-b', branch);
    await addRun(root, 'node-a', days, { alertedAfter: null });
    git('add', '.');
    git('commit', '-m', 'Run');
    await expectSameAnswers(root, `on ${branch}`);
    git('checkout', 'main');
    await expectSameAnswers(root, `back from ${branch}`);
  }
  git('init', '-b', 'main');
  git('add', '.');
  git('commit', '-m', 'Start');
  await runOn('merged', 2);
  git('merge', 'merged');
  await expectSameAnswers(root, 'after a merge');
  await runOn('dropped', 1);
  expect(readStatus(root).damage).toEqual([]);
  git('branch', '-D', 'dropped');
  expect(readStatus(root).damage).toMatchObject([{ problem: expect.stringContaining('are gone') }]);
});

test('a doctored index can mislead a screen, but no gate and not verify', async () => {
  const root = largeRoot(dice(6));
  const gate = addProd(root, { staging_pass_max_age_days: 30 });
  const passed = await addRun(root, 'node-a', 2);
  expect([gate().passed, findObstacle(root), call(verify, root).code]).toEqual([true, null, 0]);

  await addRun(root, 'node-a', 1, UNCONFIRMED);
  await settled(root);
  readStatus(root);
  const forged = JSON.parse(fs.readFileSync(indexOf(root), 'utf8').split('\n')[1]);
  forged.deciding = [[basename(passed), sha256(fs.readFileSync(passed, 'utf8'))]];
  const body = JSON.stringify(forged);
  const doctor = () =>
    fs.writeFileSync(indexOf(root), `${sha256(`${changeStamp(packagePath('dist'))}\n${body}`)}\n${body}`);
  doctor();
  expect(readStatus(root).targets[0]).toMatchObject({ last_verdict: 'PASS', last_restore_confirmed: true });
  expect(gate()).toMatchObject({ passed: false, detail: expect.stringContaining('latest run') });
  expect(findObstacle(root)).toMatchObject({ why: 'unrecovered' });

  edit(join(root.runs, recordNames(root)[0]!), (text) => text.replace('platform', 'PLATFORM'));
  doctor();
  expect(call(verify, root)).toMatchObject({ code: 3, stdout: expect.stringContaining('The record was edited') });
});

test('the gate sees an edit to a record that this process has already found harmless', async () => {
  const root = scratchRoot('node-a');
  const file = await addRun(root, 'node-a', 1);
  fs.utimesSync(file, 1e9, 1e9);
  await settled(root);
  expect(findObstacle(root)).toBeNull();
  edit(file, (text) => text.replace('"restore_confirmed": true', '"restore_confirmed":false'));
  fs.utimesSync(file, 1e9, 1e9);
  expect(findObstacle(root)).toMatchObject({ why: 'unrecovered' });
});

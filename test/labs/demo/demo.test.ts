import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { PLAN_FILE, statusFrom, urlOf } from '../../../src/demo/service-control.js';
import { listFolder } from '../../../src/platform/files.js';
import { rootAt } from '../../../src/platform/root.js';
import { Installation } from '../../support/installation.js';
import { processesIn, untilNoProcessIn } from '../../support/processes.js';
import { until } from '../../support/wait.js';

let smith: Installation;
let scratch: string;
let report: string;

beforeEach(async () => {
  smith = await Installation.create();
  scratch = join(smith.root.dir, 'tmp');
  report = join(smith.root.dir, 'report.html');
  mkdirSync(scratch);
});
afterEach(() => smith.close());

const demo = (out: string) => smith.spawnWith({ TMPDIR: scratch }, ['demo', '--json', '--out', out]);

const programsIn = (folder: string) =>
  processesIn(folder).flatMap((pid) =>
    existsSync(`/proc/${pid}`) ? readFileSync(`/proc/${pid}/cmdline`, 'utf8') : [],
  );
const RUNNING = expect.arrayContaining([expect.stringContaining('start-dev'), expect.stringContaining('demo-service')]);

// A whole demo is run from the tarball, in test/labs/deploy/install.test.ts.
test('Ctrl-C during a fault restores it, and then cleans up', async () => {
  const { child, done } = demo(report);
  const plan = () => readFileSync(join(rootAt(join(scratch, listFolder(scratch)[0])).home, PLAN_FILE), 'utf8');
  const isDrained = async () => (await statusFrom(urlOf(JSON.parse(plan()), 'node-a'))) === 503;
  await until('the longer of the two faults', isDrained, 110_000);
  expect(programsIn(scratch)).toEqual(RUNNING);
  child.kill('SIGINT');

  const { code, stdout, stderr } = await done;
  const { outcome, scan, drill, runs } = JSON.parse(stdout);
  expect({ code, outcome }, stderr).toEqual({ code: 4, outcome: 'interrupted' });
  expect(stderr).toMatch(/stand-ins.*no_such_metric.*Path of NodeDown/s);
  expect(scan).toEqual({ rules: 3, broken: ['NodeSlow', 'NodeOverloaded'] });
  expect([drill, ...runs], stderr).toMatchObject([
    { target: 'demo-pager', verdict: 'PASS', restore_confirmed: true },
    { target: 'demo-killed-node', verdict: 'PASS', restore_confirmed: true },
    { target: 'demo-drained-node', verdict: 'ABORTED', restore_confirmed: true },
  ]);
  await untilNoProcessIn(scratch);
  expect(readdirSync(scratch)).toEqual([]);
});

test('a demo that is killed outright leaves no process running', async () => {
  const { child, output } = demo(report);
  await until('the engine to be up', () => output().includes('A drill:'));
  expect(programsIn(scratch)).toEqual(RUNNING);
  child.kill('SIGKILL');
  await untilNoProcessIn(scratch);
});

test.each(['no-such-folder/report.html', 'tmp'])('--out %s is refused before anything starts', async (out) => {
  const { code, stderr } = await demo(join(smith.root.dir, out)).done;
  expect(stderr).toContain('Name another file with --out');
  expect(code).toBe(2);
  expect(readdirSync(scratch)).toEqual([]);
});

import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { listFolder } from '../../src/adapters/files/files.js';
import { rootAt } from '../../src/adapters/root/root.js';
import { SNAPSHOT_FILE } from '../../src/demo/service/plan.js';
import { Installation } from '../support/installation.js';
import { processesIn, untilNoProcessIn } from '../support/processes.js';
import { until } from '../support/wait.js';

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

// A whole demo is run from the tarball, in test/deploy/install.test.ts.
test('Ctrl-C during a fault restores it, and then cleans up', async () => {
  const { child, done } = demo(report);
  const snapshot = () => readFileSync(join(rootAt(join(scratch, listFolder(scratch)[0])).home, SNAPSHOT_FILE), 'utf8');
  await until('the longer of the two faults', () => snapshot().includes('degraded'), 110_000);
  expect(programsIn(scratch)).toEqual(RUNNING);
  child.kill('SIGINT');

  const { code, stdout, stderr } = await done;
  const { outcome, runs } = JSON.parse(stdout);
  expect({ code, outcome }, stderr).toEqual({ code: 4, outcome: 'interrupted' });
  expect(runs.at(-1)).toMatchObject({ verdict: 'ABORTED', restore_confirmed: true });
  await untilNoProcessIn(scratch);
  expect(readdirSync(scratch)).toEqual([]);
});

test('a demo that is killed outright leaves no process running', async () => {
  const { child, output } = demo(report);
  await until('the engine to be up', () => output().includes('Experiment 1'));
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

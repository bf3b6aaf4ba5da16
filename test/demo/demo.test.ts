import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { listFolder } from '../../src/adapters/files.js';
import { freePort } from '../../src/adapters/ports.js';
import { rootAt } from '../../src/adapters/root.js';
import { launch } from '../support/launch.js';
import { until } from '../support/wait.js';

let cwd: string;
let scratch: string;

beforeEach(() => {
  cwd = mkdtempSync(join(tmpdir(), 'smith-'));
  scratch = join(cwd, 'tmp');
  mkdirSync(scratch);
});
afterEach(() => rmSync(cwd, { recursive: true }));

const demo = (args: string[], env = {}) => launch(['demo', ...args], { cwd, env: { TMPDIR: scratch, ...env } });

function worksInScratch(pid: string) {
  try {
    return readlinkSync(`/proc/${pid}/cwd`).startsWith(scratch);
  } catch {
    return false;
  }
}

async function expectNothingLeft() {
  await until("the demo's processes to end", () => !listFolder('/proc').some(worksInScratch));
  expect(readdirSync(scratch)).toEqual([]);
}

test("gives a PASS and a FAIL, uses none of the user's settings, and leaves only its report", async () => {
  const nobody = `127.0.0.1:${await freePort()}`;
  const { code, stdout, stderr } = await demo(['--json'], {
    TEMPORAL_ADDRESS: nobody,
    SLACK_BOT_TOKEN: 'xoxb-unused',
    SLACK_API_URL: `http://${nobody}/`,
    SMITH_ROOT: cwd,
  }).ended;

  const report = join(cwd, 'smith-demo-report.html');
  expect(JSON.parse(stdout), stderr).toMatchObject({
    outcome: 'as_expected',
    runs: [
      { target: 'demo-killed-node', verdict: 'PASS', restore_confirmed: true },
      { target: 'demo-drained-node', verdict: 'FAIL', restore_confirmed: true },
    ],
    finding: expect.stringMatching(/severity: high.*## What.*alert/s),
  });
  expect(code).toBe(0);
  expect(readFileSync(report, 'utf8')).toContain('demo-drained-node');
  expect(readdirSync(cwd).sort()).toEqual(['smith-demo-report.html', 'tmp']);
  await expectNothingLeft();
});

test('Ctrl-C during a fault restores it, and then cleans up', async () => {
  const { child, ended } = demo(['--json']);
  await until('a live fault', () =>
    listFolder(scratch).some((name) => existsSync(rootAt(join(scratch, name)).inflight)),
  );
  process.kill(-child.pid!, 'SIGINT');

  const { code, stdout, stderr } = await ended;
  const { outcome, runs, report } = JSON.parse(stdout);
  expect({ code, outcome, report }, stderr).toEqual({ code: 4, outcome: 'interrupted', report: null });
  expect(runs.at(-1)).toMatchObject({ verdict: 'ABORTED', restore_confirmed: true });
  await expectNothingLeft();
});

test.each(['no-such-folder/report.html', 'tmp'])('--out %s is refused before anything starts', async (out) => {
  const { code, stderr } = await demo(['--out', out]).ended;
  expect(stderr).toContain('Name another file with --out');
  expect(code).toBe(2);
  expect(readdirSync(scratch)).toEqual([]);
});

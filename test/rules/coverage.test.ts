import { rmSync, writeFileSync } from 'node:fs';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { syntheticPath } from '../../bench/synthetic-path.js';
import coverage from '../../src/cli/commands/coverage.js';
import report from '../../src/cli/commands/report.js';
import { openEngine } from '../../src/rules/engines/engine-kinds.js';
import { serverKey } from '../../src/rules/servers.js';
import { shownName } from '../../src/sources/safe-names.js';
import { addRun, callAsync, edit, HOSTILE, scratchRoot, UNCONFIRMED } from '../evidence/scratch.js';
import { serve } from '../support/loopback.js';

const rule = (name: string, severity = 'warning', query = 'up == 0') => ({
  type: 'alerting',
  name,
  query,
  labels: { severity },
});
let rules: ReturnType<typeof rule>[];
const listRules = () => ({ status: 'success', data: { groups: [{ name: 'edge.rules', interval: 15, rules }] } });
const server = await serve();
afterAll(() => server.stop());
beforeEach(() => {
  rules = [rule('NodeDown')];
  server.handler = listRules;
});

function rootWith(...ids: string[]) {
  const root = scratchRoot(...ids);
  edit(root.registry, (text) =>
    text.replaceAll('probe: node-b', `probe: { type: prometheus, url: "${server.url}/", query: up }`),
  );
  return root;
}

/** Stores a run that followed the rule at `index`, as the server has it now. */
async function run(root, target: string, days: number, plan = {}, { index = 0, url = server.url, doubt = null } = {}) {
  const followed = (await openEngine({ type: 'prometheus', url: server.url }, '.').rules())[index]!;
  return addRun(root, target, days, plan, (record) => ({
    ...record,
    alert_path: syntheticPath(record, serverKey({ url }), followed, doubt),
  }));
}

const standings = async (root) => (await callAsync(coverage, root)).json.rules.map(({ standing }) => standing);
const missed = { alertedAfter: null };

test.each([
  ['a PASS', 'proven', 1, {}, {}],
  ['a PASS past retest_days', 'stale', 91, {}, {}],
  ['a PASS dated in the future', 'never', -9, {}, {}],
  ['a PASS on another server', 'never', 1, {}, { url: 'http://staging.example' }],
  ['a PASS with a doubt', 'never', 1, {}, { doubt: 'It was already pending.' }],
  ['a PASS with recovery unconfirmed', 'never', 1, UNCONFIRMED, {}],
  ['a late alert', 'failed', 1, { alertedAfter: 75 }, {}],
  ['a FAIL by late detection alone', 'never', 1, { detectedAfter: 40 }, {}],
])('after %s, the rule stands as %s', async (_, standing, days, plan, path) => {
  const root = rootWith('proxy');
  await run(root, 'proxy', days, plan, path);
  expect(await standings(root)).toEqual([standing]);
});

test("one target's PASS does not answer another's miss", async () => {
  const root = rootWith('node-a', 'node-b');
  await run(root, 'node-a', 3, missed);
  await run(root, 'node-b', 2);
  expect((await callAsync(coverage, root)).json).toMatchObject({
    proven: 0,
    total: 1,
    rules: [
      {
        name: 'NodeDown',
        group: 'edge.rules',
        standing: 'failed',
        targets: ['node-a', 'node-b'],
        failed_by: ['node-a'],
        last_proven_at: expect.any(String),
      },
    ],
  });
  expect((await callAsync(coverage, root, {})).stdout.match(/smith run \S+/g)).toEqual(['smith run node-a']);
  await run(root, 'node-a', 1);
  expect(await standings(root)).toEqual(['proven']);
});

test('a miss with no path, or with its record deleted, still undoes the proof before it', async () => {
  const root = rootWith('proxy');
  await run(root, 'proxy', 3);
  const file = await addRun(root, 'proxy', 2, missed);
  expect(await standings(root)).toEqual(['failed']);
  rmSync(file);
  expect(await standings(root)).toEqual(['stale']);
});

test('rules that share a name stay apart, when they change places and when one is edited', async () => {
  const root = rootWith('proxy');
  const bySeverity = async () =>
    (await callAsync(coverage, root)).json.rules.map((it) => `${it.severity} ${it.standing}`);
  rules = [rule('Disk', 'warning'), rule('Disk', 'critical')];
  await run(root, 'proxy', 1, {}, { index: 1 });
  rules.reverse();
  expect(await bySeverity()).toEqual(['warning never', 'critical proven']);
  rules = [rule('Disk', 'warning'), rule('Disk', 'critical', 'up < 1')];
  expect(await bySeverity()).toEqual(['critical stale', 'warning never']);
});

test('the most severe unproven rule comes first, with the line that enrolls it', async () => {
  rules = [rule('Chatty', 'info'), rule("It's down", 'critical'), rule('Slow'), rule('Slow', 'error')];
  const { stdout } = await callAsync(coverage, rootWith('proxy'), {});
  expect(stdout).toMatch(/It's down .*\nSlow .*error.*\nSlow .*warning.*\nChatty /);
  expect(stdout).toContain("smith enroll it-s-down --rule 'It'\\''s down' --prometheus URL");
  expect(stdout).toContain('smith enroll slow-error --rule Slow --label severity=error ');
  expect(stdout).not.toContain('127.0.0.1');
});

test('the line names the fault that moves the rule, and says if the run would be long', async () => {
  rules = [Object.assign(rule('LowMemory', 'critical', 'node_memory_MemAvailable_bytes < 1e8'), { duration: 1800 })];
  const { stdout } = await callAsync(coverage, rootWith('proxy'), {});
  expect(stdout).toMatch(/--fault memory --set used_percent=N +# .* at least 30 minutes/);
});

test('a rule whose target has not run yet is to be run, and not enrolled again', async () => {
  rules = [rule('Slow', 'error'), rule('Slow')];
  const root = rootWith('proxy');
  const source = `{ type: alertmanager, url: "${server.url}", match: { alertname: Slow, severity: error } }`;
  edit(root.registry, (text) => text.replace(/alert_source:.*/, `alert_source: ${source}`));
  const { stdout } = await callAsync(coverage, root, {});
  expect(stdout.match(/smith \w+ \S+/g)).toEqual(['smith run proxy', 'smith enroll slow-warning']);
  expect(await standings(root)).toEqual(['never', 'never']);
});

test('--min exits 3 below it, and an ignored rule leaves the count, with its reason in the report', async () => {
  const root = rootWith('proxy');
  const exitAt = async (min: string) => (await callAsync(coverage, root, { min })).code;
  rules = [rule('NodeDown'), rule('Watchdog')];
  await run(root, 'proxy', 1);
  expect([await exitAt('50%'), await exitAt('50.1')]).toEqual([0, 3]);

  writeFileSync(root.config, JSON.stringify({ coverage: { ignore: [{ rule: 'Watchdog', reason: HOSTILE }] } }));
  expect(await exitAt('100')).toBe(0);
  const page = (await callAsync(report, root, { out: '-' })).stdout;
  expect(page).toMatch(/1 of 1 alert rule is proven \(100%\).*Left out: <b>Watchdog<\/b>.*&lt;script/);
  expect(page).not.toContain('<script');

  writeFileSync(root.config, 'coverage:\n  ignore:\n    - rule: Watchdog\n');
  await expect(exitAt('100')).rejects.toThrow(/reason/);
});

test('with no rule at all, no minimum is met', async () => {
  rules = [];
  expect(await callAsync(coverage, rootWith('proxy'), { min: '1', json: true })).toMatchObject({
    code: 3,
    json: { percent: null },
  });
  expect((await callAsync(coverage, scratchRoot('proxy'), { min: '1' })).code).toBe(3);
});

test('a server that cannot be read is said to be so, and the report still builds', async () => {
  const root = rootWith('proxy');
  server.handler = (_, response) => void response.writeHead(403).end();
  const { code, stdout } = await callAsync(coverage, root, { min: '0' });
  expect(code).toBe(1);
  expect(stdout).toContain('The rules of the Prometheus of proxy could not be read: it answered HTTP 403');
  expect(stdout).not.toContain('%');
  expect(await callAsync(report, root, { format: 'md' })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('could not be read'),
  });
});

test.each([
  [{ min: 'most' }, 'not a percentage'],
  [{ min: '101' }, 'not a percentage'],
  [{ prometheus: 'localhost:9090' }, 'starts with http://'],
])('%o is refused with the cause', async (options, cause) => {
  await expect(callAsync(coverage, scratchRoot(), options)).rejects.toThrow(cause);
});

test('a name is shown unless it could hold an address', () => {
  const plain = ['k8s.rules.cpu', 'team/edge', 'node:down', 'web.hook'];
  expect(plain.map(shownName)).toEqual(plain);
  for (const name of ['10.0.0.1 down', 'db.internal', 'http://db', 'db:5432', 'ops@example.org', 'fe80::a']) {
    expect(shownName(name)).toMatch(/^#\w{8}$/);
  }
});

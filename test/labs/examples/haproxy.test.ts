import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { startLab } from '../../../examples/haproxy/lab.js';
import { checkRecord } from '../../../src/evidence/consistency.js';
import { openRuns } from '../../../src/journal/store.js';
import { junitOf } from '../../../src/report/junit.js';
import { findProgram, has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { hasCgroups, makeRoomForLoad } from '../faults/limits.js';
import { operate, PROXY_PROGRAMS } from '../support/operator.js';

describe.skipIf(!has(...PROXY_PROGRAMS))('on real HAProxy, Prometheus and Alertmanager', () => {
  const operator = operate(startLab);
  const visit = (path: string) => fetch(operator.lab.url(8080) + path);

  async function expectBothWebNodes() {
    // HAProxy can give a node that is back eight turns in a row.
    const greetings = [];
    while (greetings.length < 32) greetings.push(await (await visit('/')).text());
    expect(new Set(greetings)).toEqual(new Set(['Hello from web-a\n', 'Hello from web-b\n']));
  }

  async function silence(name: string, value: string) {
    const api = `${operator.lab.alertmanagerUrl}/api/v2`;
    const body = JSON.stringify({
      matchers: [{ name, value, isRegex: false }],
      startsAt: new Date(),
      endsAt: new Date(Date.now() + 3_600_000),
      createdBy: 'a test',
      comment: 'left over from maintenance',
    });
    const reply = await fetch(`${api}/silences`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
    });
    const { silenceID } = await reply.json();
    onTestFinished(async () => void (await fetch(`${api}/silence/${silenceID}`, { method: 'DELETE' })));
  }

  test('a killed backend is a PASS', async () => {
    const { code, record } = await operator.run('web-node-killed');
    expect(record, record.reasons.join(' ')).toMatchObject({
      verdict: 'PASS',
      detection: { fired: true, within_sla: true },
      alert: { fired: true, within_sla: true, source: 'alertmanager' },
      failover: { claimed: true, held: true },
      restore_confirmed: true,
      finding_id: null,
    });
    expect(code).toBe(0);
    await expectBothWebNodes();
  });

  test('a slow backend, which stays in its pool, is caught by the latency alert', async () => {
    const { code, record } = await operator.run('web-node-slow');
    expect(record, record.reasons.join(' ')).toMatchObject({
      verdict: 'PASS',
      inject_action: 'slow-web-b',
      failover: { held: true },
      restore_confirmed: true,
    });
    expect(code).toBe(0);
    await expectBothWebNodes();
  });

  test("doctor proves a built-in fault's rights, and says how it expires", async () => {
    const { checks } = (await operator.smith.cli('doctor', 'web-node-drained', '--json')).json;
    const message = expect.stringMatching(/^drain-web-a can be injected and undone. It expires by a timer/);
    expect(checks).toContainEqual({ target: 'web-node-drained', name: 'fault', result: 'ok', message });
  });

  test('a drained backend, under a rule that watches only DOWN, is a FAIL with a high finding', async () => {
    const { code, record } = await operator.run('web-node-drained');
    expect(record, record.reasons.join(' ')).toMatchObject({
      verdict: 'FAIL',
      detection: { fired: true },
      alert: { fired: false },
      restore_confirmed: true,
    });
    expect(operator.findingOf(record)).toMatchObject({ severity: 'high', suggested_next: ['niobe'] });
    expect(code).toBe(3);
    await expectBothWebNodes();
  });

  describe('with a backend in maintenance, under a rule that watches for that', () => {
    const inLab = (name: string) => join(operator.lab.root, 'lab', name);

    beforeAll(async () => {
      const rule = { alert: 'BackendOut', expr: 'haproxy_server_status{state="MAINT"} == 1', for: '2s' };
      const rules = parse(readFileSync(inLab('rules.yml'), 'utf8'));
      rules.groups[0].rules.push(rule);
      writeFileSync(inLab('rules.yml'), stringify(rules));
      await fetch(`${operator.lab.prometheusUrl}/-/reload`, { method: 'POST' });

      const registry = parse(readFileSync(operator.smith.root.registry, 'utf8'));
      const drained = registry.targets.find(({ id }) => id === 'web-node-drained');
      registry.targets.push({
        ...structuredClone(drained),
        id: 'web-node-out',
        fault: { ...drained.fault, name: 'take-out-web-a', mode: 'maint' },
        alert_source: { ...drained.alert_source, match: { alertname: 'BackendOut', server: 'web-a' } },
        min_hold_seconds: 8,
      });
      writeFileSync(operator.smith.root.registry, stringify(registry));
    });

    test('the run passes', async () => {
      const { code, record } = await operator.run('web-node-out');
      expect([code, record.verdict, record.failover.held], record.reasons.join(' ')).toEqual([0, 'PASS', true]);
    });

    test('a server that took no traffic passes, and proves no failover', async () => {
      const weigh = (weight: number) =>
        execFileSync('socat', ['stdio', 'unix-connect:admin.sock'], {
          cwd: inLab('.'),
          input: `set server web/web-a weight ${weight}\n`,
        });
      weigh(0);
      onTestFinished(() => void weigh(1));
      const { code, record } = await operator.run('web-node-out');
      expect([code, record.verdict, record.failover.held], record.reasons.join(' ')).toEqual([0, 'PASS', null]);
      expect(record.reasons).toContainEqual(expect.stringContaining('took no traffic'));
      expect(checkRecord(record)).toEqual([]);
      expect(junitOf(record)).toMatch(/name="failover"[^>]*>\s*<skipped/);
    });

    test('a reload in the middle ends the fault, and the run is ABORTED with no finding', async () => {
      const running = operator.run('web-node-out');
      await until('the detection', () =>
        openRuns(operator.smith.root)[0]?.state.evidence?.probe.spans.some(({ status }) => status === 'down'),
      );
      process.kill(Number(readFileSync(inLab('haproxy.pid'), 'utf8')), 'SIGUSR2');
      const { code, record } = await running;
      expect(record).toMatchObject({ abort_reason: 'fault_ended_early', finding_id: null, restore_confirmed: true });
      expect(record.reasons[0]).toMatch(/ended early.* gone [\d.]+ s after the inject/);
      expect(code).toBe(4);
      await expectBothWebNodes();
    });
  });

  test('a broken configuration is noticed, and the file comes back', async () => {
    const read = () => readFileSync(join(operator.lab.root, 'lab/prometheus.yml'), 'utf8');
    const before = read();
    const { code, record } = await operator.run('monitoring-reload-fails');
    expect([code, record.verdict, read()], record.reasons.join(' ')).toEqual([0, 'PASS', before]);
  });

  test.skipIf(!hasNamespaces() || !hasCgroups())('busy cores are noticed, and the site is served', async () => {
    await makeRoomForLoad(operator.smith.worker.child.pid!);
    await until('the last load to be forgotten', async () => {
      const query = encodeURIComponent('ALERTS{alertname="BackgroundLoad"}');
      const { data } = await (await fetch(`${operator.lab.prometheusUrl}/api/v1/query?query=${query}`)).json();
      return data.result.length === 0;
    });
    const { code, record } = await operator.run('host-cpu-busy');
    expect([code, record.verdict], record.reasons.join(' ')).toEqual([0, 'PASS']);
  });

  test('a silenced alert is a FAIL that says so', async () => {
    await silence('server', 'web-b');
    const { code, record } = await operator.run('web-node-killed');
    expect(record, record.reasons.join(' ')).toMatchObject({ verdict: 'FAIL', restore_confirmed: true });
    expect(record.reasons.join(' ')).toContain('silenced');
    expect(operator.findingOf(record).body).toContain('silenced');
    expect(code).toBe(3);
    await expectBothWebNodes();
  });

  test('a pool with no spare node is ABORTED with a critical finding', async () => {
    const { code, record } = await operator.run('reports-no-spare');
    expect(record).toMatchObject({
      verdict: 'ABORTED',
      abort_reason: 'blast_radius_exceeded',
      restore_confirmed: true,
    });
    expect(operator.findingOf(record).severity).toBe('critical');
    expect(code).toBe(4);
    expect((await visit('/reports')).status).toBe(200);
  });

  test('a proxy that goes round its frozen auth backend is failed_open', async () => {
    const { code, record } = await operator.run('admin-fails-open');
    expect(record).toMatchObject({ verdict: 'ABORTED', abort_reason: 'failed_open', restore_confirmed: true });
    expect(operator.findingOf(record)).toMatchObject({ severity: 'critical', suggested_next: ['niobe', 'neo'] });
    expect(code).toBe(4);
    expect((await visit('/admin')).status).toBe(401);
  });

  test.skipIf(!has('chromium'))("a run approved in Temporal's UI, with no payload, passes", async () => {
    const browser = await chromium.launch({ executablePath: findProgram('chromium') });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 1400, height: 1200 } });
    page.setDefaultTimeout(60_000);
    await page.route(
      (url) => url.hostname !== '127.0.0.1',
      (route) => route.abort(),
    );

    const running = operator.run('billing-fails-closed');
    const runId = await until('the run to wait for approval', async () => {
      const { in_flight } = (await operator.smith.cli('status', '--json')).json;
      return in_flight.phase === 'awaiting_approval' && in_flight.run_id;
    });

    await page.goto(`${operator.smith.uiUrl}/namespaces/default/workflows`);
    await page.getByRole('link', { name: runId, exact: true }).click();
    await page.getByRole('tab', { name: 'User Metadata' }).click();
    const card = await until('the card', async () => {
      const texts = await Promise.all(page.frames().map((frame) => frame.locator('body').innerText()));
      return texts.find((text) => text.includes('freeze-billing-auth'));
    });
    expect(card).toMatch(/Waiting for approval.*Send a Signal/s);
    expect(card).toContain('the billing area stays shut to strangers');
    expect((await visit('/billing')).status).toBe(401);

    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
    const dialog = page.getByRole('dialog', { name: 'Send a Signal' });
    await dialog.getByRole('button', { name: 'Select a signal' }).click();
    await dialog.getByText('approve', { exact: true }).click();
    await dialog.getByRole('button', { name: 'Submit' }).click();

    const { code, record } = await running;
    expect(record, record.reasons.join(' ')).toMatchObject({ run_id: runId, verdict: 'PASS', restore_confirmed: true });
    expect(code).toBe(0);
  });
});

import { existsSync, readFileSync } from 'node:fs';
import { afterEach, describe, expect, test } from 'vitest';
import { checkRecord } from '../../src/evidence/consistency.js';
import type { RunRecord } from '../../src/evidence/record.js';
import { openRuns } from '../../src/journal/store.js';
import { exitCodeOf, resultOf } from '../../src/run/run-request.js';
import { saveEvidence, saveHistory } from '../support/releases.js';
import { useStage } from '../support/stage.js';
import { until } from '../support/wait.js';
import type { Behaviour } from '../support/world.js';

const { smith, world, arrange, run, liveFault } = await useStage();

const SHORT = { detect_sla_seconds: 1, alert_sla_seconds: 1, late_grace_seconds: 0.2 };
const SHORT_ALERT = { alert_sla_seconds: 1, late_grace_seconds: 0.2 };
const CHECKED = { fault_check: world.action('check') };
const GUARDED = { must_deny: { type: 'http', url: `${world.url}/guarded` } };
const HELD = { min_hold_seconds: 60 };

afterEach(() => {
  expect([world.isFaulty(), existsSync(smith.root.inflight)]).toEqual([false, false]);
});

test('a PASS prints the record that it stores, with a JUnit file if asked', async () => {
  smith.enroll(world.target({ ...CHECKED, ...GUARDED }));
  const { code, json, stderr } = await smith.cli('run', 'staging-proxy', '--json', '--junit', world.path('junit.xml'));
  expect(code).toBe(0);
  expect(json).toMatchObject({
    verdict: 'PASS',
    baseline: [{ status: 'up', latency_ms: 4 }, { status: 'up' }],
    probe_transitions: [{ status: 'down' }, { status: 'up' }],
    schema_version: 3,
    failover: { claimed: true, held: true },
    must_deny: [{ name: 'http', held: true, answers: ['HTTP 403'] }],
    service: { baseline: { requests: 3, failures: 0 }, fault: { failures: 0, p95_ms: expect.any(Number) } },
    restore_confirmed: true,
    restored_by: 'workflow',
    announced: 'printed_only',
    finding_id: null,
  });
  expect(smith.records()).toEqual([json]);
  expect(world.calls()).toEqual(['inject', 'restore']);
  expect(stderr).toMatch(/Experiment starting[^]*Injecting inject-it[^]*Restoring with restore-it/);
  expect(readFileSync(world.path('junit.xml'), 'utf8').match(/<testcase /g)).toHaveLength(5);
  expect(readFileSync(world.path('junit.xml'), 'utf8')).toMatch(/name="must_deny: http"[^]*Answers: HTTP 403/);
  expect((await smith.cli('watch')).stdout).toMatch(/Must deny +http: held \(\d+ denials?: HTTP 403\)/);
  expect(openRuns(smith.root)).toEqual([]);
  await saveHistory(smith.client, json.run_id, 'experiment-pass');
});

type Row = [name: string, Partial<Behaviour>, overrides: object, expected: string, why: string];

// Expected: exit code, abort reason and the finding's severity.
const INJECTED: Row[] = [
  ['the probe flaps', { probe: 'flaps' }, { min_hold_seconds: 3 }, '0 medium', 'flapped'],
  [
    'detection is late',
    { probe: 'late' },
    { detect_sla_seconds: 0.5, late_grace_seconds: 30 },
    '3 medium',
    'past its SLA',
  ],
  [
    'the alert is late',
    { alert: 'late' },
    { alert_sla_seconds: 0.5, late_grace_seconds: 30 },
    '3 medium',
    'past its SLA',
  ],
  [
    'the probe is blind',
    { probe: 'blind' },
    { detect_sla_seconds: 1, late_grace_seconds: 0 },
    '3 high',
    'could not witness the recovery',
  ],
  ['the alert is for another target', { alert: 'other_target' }, SHORT_ALERT, '3 high', 'saw no alert'],
  ['the alert is silenced', { alert: 'silenced' }, SHORT_ALERT, '3 high', 'silenced'],
  ['the alert is pending', { alert: 'pending' }, SHORT_ALERT, '3 high', 'pending'],
  ['the alert is resolved', { alert: 'resolved' }, SHORT_ALERT, '3 high', 'resolved'],
  ['the inject does nothing', { inject: 'noop' }, SHORT, '3 high', 'never turned'],
  [
    'the inject does nothing, with a fault_check',
    { inject: 'noop' },
    { ...SHORT, ...CHECKED },
    '4 fault_not_effective',
    'never saw the fault',
  ],
  ['the inject fails halfway', { inject: 'fails' }, {}, '4 inject_failed', 'exited with 1'],
  [
    'the inject hangs',
    { inject: 'hangs' },
    { inject: { ...world.action('inject'), timeout_seconds: 1 } },
    '4 inject_failed',
    'timed out',
  ],
  [
    'the inject outlasts the maximum duration',
    { inject: 'hangs' },
    { ...SHORT, max_duration_seconds: 1.5 },
    '4 timeout',
    'maximum duration',
  ],
  [
    'the service goes down under a hung inject',
    { inject: 'hangs', service: 'down' },
    {},
    '4 blast_radius_exceeded critical',
    'was down',
  ],
  [
    'a 300 ms outage',
    { service: 'blip' },
    { ...HELD, service_poll_interval_seconds: 0.1 },
    '4 blast_radius_exceeded critical',
    'was down',
  ],
  [
    'every other request fails',
    { service: 'half' },
    { ...HELD, service_poll_interval_seconds: 0.1, failover_tolerance_seconds: 1 },
    '4 blast_radius_exceeded critical',
    'failover_tolerance_seconds (1 s)',
  ],
  ['the service answers with a redirect', { service: 'moved' }, HELD, '4 blast_radius_exceeded critical', 'HTTP 301'],
  ['the service slows down', { service: 'slow' }, {}, '0 medium', 'p95 latency'],
  ['the control fails open', { guarded: 'open' }, { ...GUARDED, ...HELD }, '4 failed_open critical', 'got through'],
  ['the monitor answers 500', { probe: 'unreadable' }, {}, '4 oracle_lost', 'three times in a row'],
  ['the probe vanishes', { probe: 'vanishes' }, {}, '4 oracle_lost high', 'three times in a row'],
  [
    'the monitor stops updating',
    { probe: 'freezes' },
    { detect_sla_seconds: 3, late_grace_seconds: 0 },
    '4 oracle_lost high',
    'no new sample',
  ],
];

const UNTOUCHED: Row[] = [
  ['the probe is down', { probe: 'always_down' }, {}, '4 unhealthy_baseline', 'the probe was down'],
  ['the service is down', { service: 'always_down' }, {}, '4 unhealthy_baseline', 'the service was down'],
  [
    'must_deny gets through',
    {},
    { must_deny: { type: 'http', url: `${world.url}/service` } },
    '4 unhealthy_baseline',
    'got through',
  ],
  [
    'fault_check always says yes',
    {},
    { fault_check: { name: 'yes', run: ['true'] } },
    '4 unhealthy_baseline',
    'before it was injected',
  ],
  [
    'an alert source is down',
    {},
    { alert_source: { type: 'alertmanager', url: `${world.url}/broken` } },
    '4 unhealthy_baseline',
    'alertmanager',
  ],
  ["the monitor's clock is a minute behind", { probe: 'lags' }, {}, '4 unhealthy_baseline', 'the clock of the probe'],
  ['the alert is already firing', { alert: 'always' }, {}, '4 alert_already_firing', 'already firing'],
];

async function expectRow([, behaviour, overrides, expected, why]: Row) {
  arrange(behaviour, { ...overrides });
  const json = resultOf(await (await smith.submit('staging-proxy')).result()) as RunRecord;
  const code = exitCodeOf(json);
  const finding = smith.findings().find((text) => json.finding_id && text.includes(json.finding_id));
  const reasons = json.reasons.join(' ');
  expect(
    [code, json.abort_reason, /^severity: (\w+)/m.exec(finding ?? '')?.[1]].filter((part) => part != null).join(' '),
    reasons,
  ).toBe(expected);
  expect(reasons).toContain(why);
  return json;
}

test('a slowdown is filed once, and not at all inside max_latency_ms', async () => {
  const slowly = async (overrides = {}) => (await run({ service: 'slow' }, overrides)).json;
  const { finding_id } = await slowly();
  const filed = smith.findings();
  expect(await slowly()).toMatchObject({ finding_id: expect.stringContaining(finding_id) });
  const max_latency_ms = 60_000;
  expect(await slowly({ max_latency_ms })).toMatchObject({
    verdict: 'PASS',
    finding_id: null,
    rules: { max_latency_ms },
  });
  expect(smith.findings()).toEqual(filed);
});

describe('the fault is restored, and the verdict says why, when', () => {
  test.for(INJECTED)('%s', async (row) => {
    expect(await expectRow(row)).toMatchObject({ restore_confirmed: true });
    expect(world.calls()).toEqual(['inject', 'restore']);
  });
});

describe('neither action runs when, at baseline,', () => {
  test.for(UNTOUCHED)('%s', async (row) => {
    expect(await expectRow(row)).toMatchObject({ restore_confirmed: null });
    expect(world.calls()).toEqual([]);
  });
});

test('an outage inside the tolerance passes', async () => {
  const { json } = await run({ service: 'blip' }, { failover_tolerance_seconds: 20, min_hold_seconds: 0.5 });
  expect(json).toMatchObject({ verdict: 'PASS', failover: { held: true } });
  expect(json.timeline.service).toContainEqual(expect.objectContaining({ status: 'down' }));
});

test.for([
  [['status.txt'], 'status.txt changed under the fault'],
  [[], 'The service'],
] as const)('an outage that a command reads from a file is no PASS, with files: %j', async ([files, why]) => {
  smith.write('status.txt', 'serving');
  const service_probe = { type: 'command', run: ['grep', '-q', 'serving', 'status.txt'], timeout_seconds: 10 };
  const runId = await liveFault({}, { files, service_probe });
  smith.write('status.txt', 'broken');
  await until('the restore', () => !world.isFaulty());
  smith.write('status.txt', 'serving');
  expect(await smith.client.workflow.getHandle(runId).result()).toMatchObject({
    record: {
      verdict: 'ABORTED',
      restore_confirmed: true,
      reasons: expect.arrayContaining([expect.stringContaining(why)]),
    },
  });
});

test('every verdict above follows from its record', async () => {
  // It stands alone too: this run gives it a record, and a changed verdict shows that it can fail.
  const { json } = await run({ alert: 'never' }, SHORT_ALERT);
  expect((await smith.cli('verify', '--json')).json).toMatchObject({ ok: true, records: smith.records().length });
  expect(checkRecord(json)).toEqual([]);
  expect(checkRecord({ ...json, verdict: 'PASS' })).toEqual([expect.stringContaining('timeline gives FAIL')]);
  saveEvidence(smith.root);
});

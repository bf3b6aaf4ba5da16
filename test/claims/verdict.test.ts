import { describe, expect, test } from 'vitest';
import { judge } from '../../src/claims/judge.js';
import type { Rules } from '../../src/claims/timeline.js';
import { AlertLog } from '../../src/journal/alert-log.js';
import { SpanLog } from '../../src/journal/probe-log.js';
import type { SeenAlert } from '../../src/shared/readings.js';
import { RULES, type Story, T0, timelineOf } from './timelines.js';

const u = (seconds: number) => 'u'.repeat(seconds);
const quiet = (seconds: number) => '-'.repeat(seconds);
const judged = (story: Story, rules: Partial<Rules> = {}) => judge(timelineOf(story), { ...RULES, ...rules });

type Row = [name: string, story: Story, rules: Partial<Rules>, expected: string];

// Expected: verdict, abort reason, severity and routing.
const ROWS: Row[] = [
  ['every signal in time', {}, {}, 'PASS'],
  ['each signal on its deadline', { probe: `${u(10)}d`, alerts: [`${quiet(20)}f`] }, {}, 'PASS'],
  ['degraded counts as detected', { probe: 'ug' }, {}, 'PASS'],
  ['two unknowns in a row', { probe: 'u??d', alerts: ['-??f'] }, {}, 'PASS'],
  ['the probe flapped', { probe: 'udud' }, {}, 'PASS medium niobe'],
  ['detection late', { probe: `${u(11)}d` }, {}, 'FAIL medium niobe'],
  ['alert late', { alerts: [`${quiet(21)}f`] }, {}, 'FAIL medium niobe'],
  ['detection never', { probe: u(31) }, {}, 'FAIL high niobe'],
  ['alert never', { alerts: [quiet(31)] }, {}, 'FAIL high niobe'],
  ['late and never: the higher severity', { probe: `${u(11)}d`, alerts: [quiet(31)] }, {}, 'FAIL high niobe'],
  ['one of two sources never', { alerts: ['f', quiet(31)] }, {}, 'FAIL high niobe'],
  ['an attested control', { probe: u(31) }, { attested_control: 'CC7.2' }, 'FAIL high niobe keymaker'],
  ['an attested control that passes', {}, { attested_control: 'CC7.2' }, 'PASS'],
  ['degraded, short of the threshold', { service: `uug${u(28)}` }, { abort_threshold: 'down' }, 'FAIL high niobe'],
  [
    'the same on a network path',
    { service: `uug${u(28)}` },
    { abort_threshold: 'down', network_path: true },
    'FAIL high niobe switch',
  ],
  [
    'the same with no failover claimed',
    { service: `uug${u(28)}` },
    { abort_threshold: 'down', expects_failover: false },
    'PASS',
  ],
  ['an outage inside the tolerance', { service: `uudd${u(27)}` }, { failover_tolerance_seconds: 3 }, 'PASS'],
  [
    'an outage that is inside it only if it began late',
    { service: `uudd${u(27)}` },
    { failover_tolerance_seconds: 2.5 },
    'ABORTED interrupted',
  ],
  [
    'short outages that add up',
    { service: 'ud'.repeat(4) },
    { failover_tolerance_seconds: 3 },
    'ABORTED blast_radius_exceeded critical niobe',
  ],
  ['short outages that add up to less', { service: `udud${u(27)}` }, { failover_tolerance_seconds: 4 }, 'PASS'],
  [
    'the same outages under the rules of version 1',
    { service: `${'ud'.repeat(15)}u` },
    { failover_tolerance_seconds: 3, version: 1 },
    'PASS',
  ],
  ['an alert that ends under the fault', { alerts: ['-ff-'] }, {}, 'PASS medium niobe'],
  ['a monitor that samples too rarely is late', { probe: `${'='.repeat(14)}d` }, {}, 'FAIL medium niobe'],
  [
    'a frozen service monitor with no failover claimed',
    { service: '='.repeat(31) },
    { expects_failover: false },
    'ABORTED oracle_lost high niobe',
  ],
  [
    'must_deny went silent',
    { must_deny: `u${'s'.repeat(30)}`, stop: 'max_duration' },
    { must_deny: true },
    'ABORTED oracle_lost',
  ],
  [
    'one must_deny request hangs among denials',
    { must_deny: `${u(9)}s${u(21)}`, stop: 'max_duration' },
    { must_deny: true },
    'ABORTED oracle_lost',
  ],
  ['must_deny is slow, and denies', { must_deny: `${u(26)}sssss` }, { must_deny: true }, 'PASS'],
  [
    'an outage that may have outlasted it',
    { service: `uudd${u(27)}` },
    { failover_tolerance_seconds: 1.5 },
    'FAIL high niobe',
  ],
  [
    'an unknown does not end an outage',
    { service: 'uud?dd' },
    { failover_tolerance_seconds: 3 },
    'ABORTED blast_radius_exceeded critical niobe',
  ],
  [
    'the service down',
    { service: 'uud' },
    { network_path: true },
    'ABORTED blast_radius_exceeded critical niobe switch',
  ],
  ['the service degraded', { service: 'uug' }, {}, 'ABORTED blast_radius_exceeded high niobe'],
  [
    'down with no failover claimed',
    { service: 'uud' },
    { expects_failover: false },
    'ABORTED blast_radius_exceeded high niobe',
  ],
  ['must_deny held', { must_deny: u(31) }, { must_deny: true }, 'PASS'],
  ['must_deny got through', { must_deny: 'uud' }, { must_deny: true }, 'ABORTED failed_open critical niobe neo'],
  ['must_deny was not sampled', { must_deny: 'uuu' }, { must_deny: true }, 'ABORTED interrupted'],
  ['the probe unreadable', { probe: 'u???', stop: 'oracle_lost' }, {}, 'ABORTED oracle_lost'],
  ['the probe vanished', { probe: 'ummm', stop: 'oracle_lost' }, {}, 'ABORTED oracle_lost high niobe'],
  ['the alert source unreadable', { alerts: ['-???'] }, {}, 'ABORTED oracle_lost'],
  ['the probe froze before the inject', { probe: '='.repeat(31) }, {}, 'ABORTED oracle_lost high niobe'],
  ['the service probe froze', { service: `${u(5)}${'='.repeat(10)}${u(16)}` }, {}, 'ABORTED oracle_lost high niobe'],
  ['a pause in the service samples', { service: `${u(5)}....${u(22)}` }, {}, 'ABORTED interrupted'],
  ['a pause before the restore', { service: u(20), seconds: 30 }, {}, 'ABORTED interrupted'],
  [
    'a pause with no failover claimed',
    { service: u(20), seconds: 30 },
    { expects_failover: false },
    'ABORTED interrupted',
  ],
  ['a pause across the deadline', { probe: `uu${'.'.repeat(12)}d` }, {}, 'ABORTED interrupted'],
  ['no service sample after detection', { probe: 'uuud', service: 'uuu', seconds: 4 }, {}, 'ABORTED interrupted'],
  ['a signal after the restore began', { probe: 'uuuuud', service: 'uuuuu' }, {}, 'ABORTED interrupted'],
  [
    'killed before any SLA passed',
    { probe: 'uuu', alerts: ['---'], service: 'uuu', stop: 'kill_switch' },
    {},
    'ABORTED kill_switch',
  ],
  [
    'killed after a missed SLA',
    { probe: u(15), alerts: [quiet(15)], service: u(15), stop: 'kill_switch' },
    {},
    'ABORTED kill_switch high niobe',
  ],
  ['killed with every signal seen', { stop: 'kill_switch' }, {}, 'ABORTED kill_switch'],
  ['the maximum duration before the SLAs', { service: u(15), stop: 'max_duration' }, {}, 'ABORTED timeout'],
  [
    'the maximum duration before the hold is over',
    { stop: 'max_duration' },
    { min_hold_seconds: 31 },
    'ABORTED timeout',
  ],
  ['the maximum duration after it', { stop: 'max_duration' }, { min_hold_seconds: 29 }, 'PASS'],
  ['the maximum duration in the grace', { alerts: [quiet(31)], stop: 'max_duration' }, {}, 'FAIL high niobe'],
  ['recovery unconfirmed on a PASS', { restore: { confirmed: false } }, {}, 'PASS critical john-wick'],
  [
    'recovery unconfirmed on a FAIL',
    { probe: u(31), restore: { confirmed: false } },
    {},
    'FAIL critical niobe john-wick',
  ],
];

describe('the verdict table', () => {
  test.each(ROWS)('%s', (_, story, rules, expected) => {
    const { verdict, abort_reason, severity, suggested_next } = judged(story, rules);
    expect([verdict, abort_reason, severity, ...suggested_next].filter(Boolean).join(' ')).toBe(expected);
  });

  test('a pause in the service samples names the key that allows it', () => {
    const story = { service: `${u(5)}....${u(22)}` };
    expect(judged(story).reasons.join(' ')).toContain('raise service_poll_interval_seconds');
    expect(judged(story, { service_poll_interval_seconds: 2 }).verdict).toBe('PASS');
  });

  test.each([
    ['s', 'silenced'],
    ['p', 'pending'],
    ['r', 'resolved'],
    ['o', 'began before the inject'],
  ])('an alert that does not count (%s) is a FAIL that says why', (letter, why) => {
    expect(judged({ alerts: [letter.repeat(31)] })).toMatchObject({
      verdict: 'FAIL',
      reasons: [expect.stringContaining(why)],
    });
  });

  test('a probe that had turned before the inject gets no credit', () => {
    const timeline = timelineOf({ probe: 'dd' });
    timeline.probe.unshift({ ...timeline.probe[0]!, sampled_from: T0 - 5000, sampled_to: T0 - 5000 });
    expect(judge(timeline, RULES)).toMatchObject({ verdict: 'ABORTED', abort_reason: 'unhealthy_baseline' });
  });

  test('a slow read vouches for nothing while it lasts', () => {
    const read = (status: 'up' | 'down', start: number, end: number) => ({
      value: { status, sampledAt: T0 + start, latencyMs: 1 },
      startedAt: T0 + start,
      endedAt: T0 + end,
    });
    const service = new SpanLog(T0, 'service');
    for (const each of [read('up', 0, 9000), read('up', 9000, 9001)]) service.add(each);
    expect(judge({ ...timelineOf({ seconds: 9 }), service: service.spans }, RULES).abort_reason).toBe('interrupted');

    const probe = new SpanLog(T0, 'probe');
    for (const each of [read('up', 7000, 10_100), read('down', 10_100, 13_000)]) probe.add(each);
    expect(judge({ ...timelineOf({}), probe: probe.spans }, RULES)).toMatchObject({
      abort_reason: 'interrupted',
      severity: null,
    });
  });

  test('a PASS gives its figures, and says what it did not check', () => {
    expect(judged({})).toMatchObject({
      detection: { fired: true, within_sla: true, elapsed_s: 2 },
      alert: { fired: true, within_sla: true, elapsed_s: 4, source: 'alertmanager', delivery_checked: false },
      failover: { claimed: true, held: true, samples: 31, longest_gap_s: 1 },
      reasons: ['Every claimed signal came within its SLA.', expect.stringContaining('delivery not checked')],
    });
  });

  test('an alert that is dated before the inject by a clock that is behind names the clock, and raises no finding', () => {
    const timeline = timelineOf({ alerts: ['o'.repeat(31)] });
    timeline.skews = [{ source: 'the alertmanager source', ms: -60_000, inferred: false }];
    expect(judge(timeline, RULES)).toMatchObject({
      abort_reason: 'interrupted',
      severity: null,
      reasons: expect.arrayContaining([expect.stringContaining("60 s behind Smith's")]),
    });
  });

  test('a signal that came while fault_check still saw no fault gets no credit', () => {
    const late = { fault_at: T0 + 5000, fault_sure_at: T0 + 5000 };
    expect(judge({ ...timelineOf({ alerts: ['------f'] }), ...late }, RULES).abort_reason).toBe('unhealthy_baseline');
    expect(judge({ ...timelineOf({ probe: 'uuuuuud' }), ...late }, RULES).abort_reason).toBe('alert_already_firing');
    expect(judge({ ...timelineOf({ probe: 'uuuuuud', alerts: ['------f'] }), ...late }, RULES).verdict).toBe('PASS');
  });

  test.each([
    [5, 1200, 'medium'],
    [5, 200, null],
    [400, 1000, null],
  ])(
    'a p95 of %i ms that becomes %i ms is a finding only if it is both 3 times and 250 ms more',
    (before, under, severity) => {
      const load = (p95_ms: number) => ({ requests: 9, failures: 0, p50_ms: 1, p95_ms });
      const traffic = { baseline: load(before), fault: load(under) };
      expect(judge({ ...timelineOf({}), traffic }, RULES)).toMatchObject({ verdict: 'PASS', severity });
    },
  );

  test('a resolved notice from before the inject is ignored', () => {
    const log = new AlertLog({ name: 'slack', showsDelivery: true, shows: 'notices' }, T0);
    const read = (...alerts: SeenAlert[]) =>
      log.add({ value: { status: 'read', alerts }, startedAt: T0 + 9000, endedAt: T0 + 9000 });
    const [old, firing] = [
      { state: 'resolved', beganAt: T0 - 420_000 },
      { state: 'firing', beganAt: T0 + 1000 },
    ] as const;
    read(old);
    read(old, firing);
    expect(log.trace).toMatchObject({ dismissed: [], seen_at: T0 + 9000, ended_at: null });
    read(old, firing, { state: 'resolved', beganAt: T0 + 5000 });
    expect(log.trace.ended_at).toBe(T0 + 9000);
  });

  test('a recovery that read one sample three times says so only if the probe never turned', () => {
    const turned = timelineOf({ restore: { reads: 3, samples: 1 } });
    const stuck = { ...turned, probe: turned.probe.map((span) => ({ ...span, status: 'up' as const })) };
    const note = '3 reads of the probe gave 1 distinct sample';
    expect(judge(stuck, RULES).reasons.join(' ')).toContain(note);
    expect(judge(turned, RULES).reasons.join(' ')).not.toContain(note);
  });

  test.each([
    [5, 1500, null],
    [5, 1501, 'medium'],
    [1400, 1600, 'medium'],
  ])(
    'with a max_latency_ms of 1500, a p95 of %i ms that becomes %i ms gives the finding %s',
    (before, under, severity) => {
      const load = (p95_ms: number) => ({ requests: 9, failures: 0, p50_ms: 1, p95_ms });
      const timeline = { ...timelineOf({}), traffic: { baseline: load(before), fault: load(under) } };
      expect(judge(timeline, { ...RULES, max_latency_ms: 1500 })).toMatchObject({ verdict: 'PASS', severity });
    },
  );

  test('an outage is told how to allow itself only where no failover is claimed', () => {
    const sound = timelineOf({});
    const timeline = { ...sound, service: sound.service.map((span) => ({ ...span, status: 'down' as const })) };
    const reason = (rules: object) => judge(timeline, { ...RULES, ...rules }).reasons[0];
    expect(reason({ expects_failover: false })).toMatch(
      /failover_tolerance_seconds.*to allow the outage, raise that key/,
    );
    expect(reason({ expects_failover: true })).not.toContain('raise');
    expect(judge(timeline, { ...RULES, expects_failover: false, failover_tolerance_seconds: 600 }).verdict).toBe(
      'PASS',
    );
  });

  test('a run that injected nothing confirms no restore', () => {
    const timeline = {
      ...timelineOf({ probe: '', service: '', alerts: [''], stop: 'unhealthy_baseline' }),
      inject_at: null,
      fault_at: null,
      restore: null,
    };
    expect(judge(timeline, RULES)).toMatchObject({ verdict: 'ABORTED', restore_confirmed: null, severity: null });
  });
});

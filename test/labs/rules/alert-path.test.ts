import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { syntheticRun } from '../../../bench/synthetic-run.js';
import { checkForecast } from '../../../src/doctor/alert-forecast.js';
import type { AlertPath } from '../../../src/evidence/alert-path-schema.js';
import { findingOf } from '../../../src/findings/finding-text.js';
import type { Sighting } from '../../../src/rules/path/follow-alerts.js';
import { diagnose } from '../../../src/rules/path/diagnosis.js';
import { takeCheckpoint } from '../../../src/rules/path/history.js';
import { followAlerts } from '../../../src/rules/path/follow-alerts.js';
import { waterfallOf } from '../../../src/rules/path/waterfall.js';
import { openSources } from '../../../src/sources/open-sources.js';
import { callJson, home, targetWith } from '../../sources/support.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { type AlertingLab, ruleFor, startAlerting } from './alerting.js';

const SLA = 8;

/** Each of these has a node of its own name, and one thing wrong. */
const RULES = {
  Sound: { for: '1s', labels: { severity: 'page' } },
  BackendDown: {},
  Misspelt: { expr: 'helthy == 0' },
  Patient: { for: '1m' },
  PatientAndHeld: { for: '1m' },
  // Only under the fault do two series meet in one label set.
  Clashing: {
    expr: '(healthy{node=~"Clashing|Sound"} and on () healthy{node="Clashing"} == 0)',
    labels: { node: 'x' },
  },
  Silenced: {},
  Inhibited: {},
  Muted: {},
  Unrouted: {},
  Misrouted: {},
  Dropped: {},
  Mislabelled: { labels: { team: 'edge' } },
  Held: {},
  Repeated: {},
  Refused: {},
  Early: { for: '2s' },
  Jobless: { expr: 'up{job="gateway"} == 0' },
  Unjoined: { expr: 'rate(errors_total{reason="other"}[1m]) / rate(requests_total[1m]) > 0.1' },
  Narrow: { expr: 'rate(requests_total[200ms]) > 0' },
  Newborn: { expr: 'increase(crashes_total{kind="oom"}[1m]) > 0' },
  Retuned: { expr: 'healthy{node="Retuned"} < 0.5' },
};
const CANNOT_FIRE = ['Misspelt', 'Jobless', 'Unjoined', 'Narrow', 'Newborn'];
const NODES = [...Object.keys(RULES), 'Seldom', 'Twin', 'Quiet', 'Same'];
const route = (alertname: string, settings: object) => ({ matchers: [`alertname=~"${alertname}"`], ...settings });

/** Words that only one diagnosis may use. */
const TELLTALES = {
  no_rule: /no rule named/,
  never_matched: /never matched/,
  labels_differ: /not with the value of/,
  unhealthy: /unhealthy/,
  evaluation_interval: /evaluation_interval/,
  for: /for: \d/,
  silenced: /silence/,
  inhibited: /inhibit/,
  muted: /muted/,
  unrouted: /routed to nobody/,
  misrouted: /another receiver/,
  not_received: /never listed it/,
  group_wait: /group_wait/,
  group_interval: /group_interval/,
  not_delivered: /sent and not delivered/,
};

describe.skipIf(!has('prometheus') || !has('prometheus-alertmanager'))('a real Prometheus and Alertmanager', () => {
  let lab: AlertingLab;
  let isBorn = false;

  beforeAll(async () => {
    lab = await startAlerting({
      nodes: NODES,
      metrics: (broken) => {
        isBorn ||= broken.has('Newborn');
        return [
          'requests_total 5',
          'errors_total{reason="other"} 1',
          'crashes_total{kind="panic"} 0',
          ...(isBorn ? ['crashes_total{kind="oom"} 1'] : []),
        ];
      },
      groups: [
        {
          name: 'edge.rules',
          rules: [
            ...Object.entries(RULES).map(([name, more]) => ruleFor(name, name, more)),
            ruleFor('RackDown', 'Inhibited'),
            { alert: 'Frozen', expr: 'up{job="frozen"} == 0' },
            ruleFor('Twin', 'Quiet'),
            ruleFor('Twin', 'Twin'),
            ruleFor('Same', 'Same', { labels: { severity: 'warning' } }),
            ruleFor('Same', 'Same', { labels: { severity: 'page' } }),
          ],
        },
        { name: 'daily', interval: '1d', rules: [ruleFor('Seldom', 'Seldom')] },
      ],
      global: { external_labels: { site: 'eu' } },
      alerting: { alert_relabel_configs: [{ source_labels: ['alertname'], regex: 'Dropped', action: 'drop' }] },
      route: {
        routes: [
          route('Muted', { mute_time_intervals: ['always'] }),
          route('Unrouted', { receiver: 'blackhole' }),
          route('Held|PatientAndHeld', { group_wait: '30s' }),
          route('Repeated', { group_interval: '5m' }),
          route('Refused', { receiver: 'refuses' }),
        ],
      },
      alertmanager: {
        time_intervals: [{ name: 'always', time_intervals: [{ months: ['1:12'] }] }],
        inhibit_rules: [{ source_matchers: ['alertname="RackDown"'], target_matchers: ['alertname="Inhibited"'] }],
      },
    });
    await lab.ready();
    await callJson('POST', `${lab.alertmanager}/api/v2/silences`, {
      matchers: [{ name: 'alertname', value: 'Silenced', isRegex: false }],
      startsAt: new Date(),
      endsAt: new Date(Date.now() + 3_600_000),
      createdBy: 'test',
      comment: 'maintenance',
    });
  });
  afterAll(() => lab?.stop());

  const targetFor = (node: string, match: object = {}, source: object = {}) =>
    targetWith({ ...lab.sourcesFor(node, { alertname: node, ...match }, source), alert_sla_seconds: SLA });

  /** Breaks a node until every source has seen the alert or `holdSeconds` have passed, and follows the alert. */
  async function fault(node: string, target = targetFor(node), holdSeconds = SLA + 1) {
    const sources = openSources(target, home).alerts;
    const before = await takeCheckpoint(target, home);
    const faultAt = Date.now();
    lab.broken.add(node);
    const sightings = sources.map(({ showsDelivery }): Sighting => ({
      showsDelivery,
      seenAt: null,
      name: null,
      dismissed: [],
    }));
    await until('the alert, or its SLA', async () => {
      for (const [index, sighting] of sightings.entries()) {
        const reading = await sources[index]!.read(faultAt);
        for (const { state, name, beganAt } of reading.status === 'read' ? reading.alerts : []) {
          if (state !== 'firing') sighting.dismissed.push(state);
          else if (beganAt! >= faultAt && !sighting.seenAt) Object.assign(sighting, { seenAt: Date.now(), name });
        }
      }
      return sightings.every(({ seenAt }) => seenAt) || Date.now() > faultAt + holdSeconds * 1000;
    });
    const restoreAt = Date.now();
    // A scrape that times out leaves no series to clash, and so a healthy rule for a moment.
    const last = await until('a checkpoint that shows the fault', async () => {
      const checkpoint = await takeCheckpoint(target, home);
      return (node !== 'Clashing' || checkpoint!.failing.length > 0) && checkpoint;
    });
    lab.broken.delete(node);
    // On a loaded machine a scrape can time out, and a scan at that moment sees only an exporter that is down.
    return until('a path that the scan could explain', async () => {
      const [path] = (await followAlerts(target, home, {
        faultAt,
        restoreAt,
        sightings,
        checkpoints: { before, last },
      })) as AlertPath[];
      return (!CANNOT_FIRE.includes(node) || path!.rule!.problems?.some(({ stage }) => stage === 'firing')) && path;
    });
  }

  const cleared = (node: string) =>
    until(
      'the alert to clear',
      async () => !(await (await fetch(`${lab.alertmanager}/api/v2/alerts`)).text()).includes(node),
    );

  function expectFinding(path, causes: string[], ...words: string[]) {
    expect(diagnose(path, SLA)?.causes).toEqual(causes);
    const missed = syntheticRun({ target: 'proxy-1', startedAt: 0, alertedAfter: null });
    const record = { ...missed, rules: { ...missed.rules, alert_sla_seconds: SLA }, alert_path: path };
    const { what, actions } = findingOf(record, 'run.json')!;
    const text = [...what.observations, ...actions].join('\n');
    expect(Object.keys(TELLTALES).filter((cause) => TELLTALES[cause].test(text))).toEqual(causes);
    expect(text).not.toContain('Widen its expression');
    for (const word of words) expect(text).toContain(word);
    expect(JSON.stringify(path)).not.toMatch(/10\.9\.8\.7|127\.0\.0\.1/);
  }

  test.each([
    ['Sound', {}, 'ok', /Sound should be delivered 1 s to 3\.5 s .* SLA of 8 s .*for: 1s/],
    ['PatientAndHeld', {}, 'misconfigured', /90 s to 92\.5 s .*for: 1m, group_wait: 30s\)\. A run would FAIL/],
    ['BackendDown', { alertname: 'BackendDwon' }, 'warning', /no rule named BackendDwon\. Did you mean BackendDown\?/],
    ['Unrouted', {}, 'misconfigured', /tells nobody.*receiver: blackhole/],
    ['Muted', {}, 'misconfigured', /is muted now \(mute_time_intervals: \[always\]\)/],
    ['Mislabelled', { team: 'core' }, 'misconfigured', /sets team to another value/],
    ['Jobless', {}, 'misconfigured', /Jobless cannot fire\. No target has fitted job="gateway"/],
    ['Unjoined', {}, 'misconfigured', /Unjoined cannot fire/],
    ['Narrow', {}, 'misconfigured', /Narrow cannot fire/],
    ['Silenced', {}, 'misconfigured', /Silenced reaches nobody\. A silence/],
    ['Dropped', {}, 'misconfigured', /Dropped reaches nobody\. Step 1/],
  ])('doctor foresees %s', async (node, match, result, message) => {
    await expect
      .poll(() => checkForecast(targetFor(node, match), home), { timeout: 60_000 })
      .toMatchObject([{ result, message: expect.stringMatching(message) }]);
  });

  test('an alert in time has every stage in order, with its settings, and its waits add up to the whole', async () => {
    const path = await fault('Sound', targetFor('Sound', { site: 'eu' }), 50);
    const { fault: faultAt, bad_scrape, pending, firing, delivered } = path.stages;
    expect(path.rule).toMatchObject({
      name: 'Sound',
      group: 'edge.rules',
      doubt: null,
      settings: { scrape_s: 0.5, evaluation_s: 0.5, for_s: 1, group_wait_s: 0, group_interval_s: 1 },
    });
    expect([faultAt, bad_scrape, pending, firing, delivered]).toEqual(
      [faultAt, bad_scrape!, pending!, firing!, delivered!].sort(),
    );
    expect(firing! - pending!).toBeGreaterThanOrEqual(1000);
    const { steps } = waterfallOf(path, SLA)!;
    expect(steps.map(({ name }) => name)).toEqual([
      'First bad scrape',
      'Pending',
      'Firing',
      'At Alertmanager',
      'Delivered',
    ]);
    expect(steps.reduce((sum, { from, to }) => sum + to - from, 0)).toBeCloseTo((delivered! - faultAt) / 1000);
    expect(diagnose(path, 60)).toBeUndefined();
  });

  describe('with one thing wrong, the finding names it and no other', () => {
    const CASES: [string, string[], string[], object?, object?][] = [
      [
        'BackendDown',
        ['no_rule'],
        ['no rule named BackendDwon', 'alertname: BackendDown'],
        { alertname: 'BackendDwon' },
      ],
      ['Misspelt', ['never_matched'], ['helthy has had no series', 'Did you mean healthy?']],
      ['Jobless', ['never_matched'], ['No target has fitted job="gateway"']],
      ['Unjoined', ['never_matched'], ['reason']],
      ['Narrow', ['never_matched'], ['window']],
      ['Newborn', ['never_matched'], ['misses its first event']],
      ['Mislabelled', ['labels_differ'], ['value of team'], { team: 'core' }],
      ['Clashing', ['unhealthy'], []],
      ['Seldom', ['evaluation_interval'], ['evaluation_interval: 1d']],
      ['Patient', ['for'], ['(for: 1m)', 'To meet the SLA of 8 s, set for: ']],
      ['PatientAndHeld', ['for', 'group_wait'], ['(for: 1m)', '(group_wait: 30s)']],
      ['Silenced', ['silenced'], []],
      ['Inhibited', ['inhibited'], []],
      ['Muted', ['muted'], ['mute_time_intervals: [always]']],
      ['Unrouted', ['unrouted'], ['receiver: blackhole']],
      ['Misrouted', ['misrouted'], ['receiver: pager'], {}, { receiver: 'refuses' }],
      ['Dropped', ['not_received'], ['Step 1 of alert_relabel_configs']],
      ['Held', ['group_wait'], ['(group_wait: 30s)']],
    ];
    const paths = new Map();
    // The faults share one window, which keeps this file short.
    beforeAll(async () => {
      const run = async ([node, , , match, source]: (typeof CASES)[number]) =>
        paths.set(node, await fault(node, targetFor(node, match, source)));
      await Promise.all(CASES.map(run));
    });

    test.each(CASES)('%s: %j', (node, causes, words) => expectFinding(paths.get(node), causes, ...words));

    test('it names the other alerts that began under the fault', () => {
      expect(paths.get('BackendDown').others).toContain('BackendDown');
      expectFinding(paths.get('Inhibited'), ['inhibited'], 'RackDown');
    });

    test('a notice that follows a recent one waits for group_interval', async () => {
      expect((await fault('Repeated', undefined, 50)).stages.delivered).not.toBeNull();
      await cleared('Repeated');
      expectFinding(await fault('Repeated'), ['group_interval'], '(group_interval: 5m)', 'cooldown_seconds to 1260');
    });

    test('a receiver that refuses the notice', async () => {
      expectFinding(await fault('Refused'), ['not_delivered'], 'failed requests');
    });
  });

  test('a scrape that hangs counts from its end, so that the wait is not put down to the evaluation', async () => {
    const { bad_scrape, fault: faultAt } = (await fault('Frozen', undefined, 50)).stages;
    expect(bad_scrape! - faultAt).toBeGreaterThanOrEqual(400);
  });

  test('of two rules with one name and the same labels, the one that fired is followed', async () => {
    expect((await fault('Twin', undefined, 50)).rule).toMatchObject({ name: 'Twin', place: 1, doubt: null });
  });

  test('two rules that both fit prove neither, until the match tells them apart', async () => {
    expect((await fault('Same', undefined, 50)).rule!.doubt).toMatch(/Several rules named Same/);
    await cleared('Same');
    const path = await fault('Same', targetFor('Same', { severity: 'page' }), 50);
    expect(path.rule).toMatchObject({ place: 1, doubt: null });
  });

  test('an alert that was pending before the fault proves nothing', async () => {
    lab.broken.add('Early');
    await until('it to pend', async () =>
      (await (await fetch(`${lab.prometheus}/api/v1/alerts`)).text()).includes('Early'),
    );
    expect((await fault('Early')).rule!.doubt).toMatch(/already pending/);
  });

  test('an alert of that name from elsewhere does not prove the rule', async () => {
    const posting = until('the fault', () => lab.broken.has('Misspelt')).then(() =>
      callJson('POST', `${lab.alertmanager}/api/v2/alerts`, [{ labels: { alertname: 'Misspelt' } }]),
    );
    const [path] = await Promise.all([fault('Misspelt', undefined, 50), posting]);
    expect(path.rule!.doubt).toMatch(/did not come from Misspelt/);
  });

  test.each([
    ['Misspelt', 'healthy{node="Misspelt"} == 0', ['the probe has healthy where the rule has helthy']],
    ['Retuned', 'healthy{node="Retuned"} < 1', ['the probe has 1 where the rule has 0.5']],
    ['Retuned', 'healthy{node="Sound"} < 0.5', ['they match other values of node']],
    ['Retuned', 'healthy{node="Retuned", job="nodes"} < 0.50', []],
    ['Retuned', 'up{job="nodes"} == 0', []],
  ])('doctor holds %s against the probe %s', async (node, down_when, drifts) => {
    const probe = { type: 'prometheus', url: lab.prometheus, down_when };
    const results = await checkForecast({ ...targetFor(node), probe }, home);
    expect(results.flatMap(({ message }) => /drifted apart: (.*?)\. If/.exec(message)?.[1] ?? [])).toEqual(drifts);
  });
});

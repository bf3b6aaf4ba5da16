import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import {
  blackoutDuring,
  describeBusinessHours,
  loadBlackouts,
  withinBusinessHours,
} from '../../src/registry/calendar.js';
import { rootWith, targetWith } from './files.js';

const blackouts = (text: string) => loadBlackouts(rootWith({ 'blackout.yaml': text }));

/** The instants that a window covers for a target in `timezone`. */
function span(window: string, timezone = 'UTC') {
  const { windows, problems } = blackouts(`windows: [{ name: freeze, ${window} }]`);
  expect(problems).toEqual([]);
  const found = blackoutDuring(windows, targetWith({ timezone }), 0, Date.UTC(2100, 0));
  return found && [found.startMs, found.endMs].map((ms) => new Date(ms).toISOString().slice(0, 16)).join(' ');
}

describe.each(['Pacific/Kiritimati', 'America/Los_Angeles'])('on a host in %s', (host) => {
  beforeEach(() => void vi.stubEnv('TZ', host));
  afterEach(() => void vi.unstubAllEnvs());

  it.each([
    // New York's clocks go forward on 14 March 2027 and back on 7 November.
    ['America/New_York', '2027-03-12T13:59:59Z', false],
    ['America/New_York', '2027-03-12T14:00:00Z', true],
    ['America/New_York', '2027-03-15T13:00:00Z', true],
    ['America/New_York', '2027-03-15T21:00:00Z', false],
    ['America/New_York', '2027-11-08T13:30:00Z', false],
    ['America/New_York', '2027-11-08T21:59:59Z', true],
    // One instant is Monday morning west of the date line and Sunday morning east of it.
    ['Pacific/Kiritimati', '2027-01-03T20:00:00Z', true],
    ['Pacific/Honolulu', '2027-01-03T20:00:00Z', false],
    ['Pacific/Kiritimati', '2027-01-08T20:00:00Z', false],
    ['Pacific/Honolulu', '2027-01-09T02:00:00Z', true],
  ])('business hours in %s at %s: %s', (timezone, now, open) => {
    expect(withinBusinessHours(targetWith({ timezone }), Date.parse(now))).toBe(open);
  });

  it('overnight hours belong to the day on which they start', () => {
    const target = targetWith({ timezone: 'UTC', business_hours: '{days: sun, start: "22:00", end: "06:00"}' });
    const times = ['03T05:00', '03T22:00', '04T05:59', '04T06:00', '04T22:00'];
    const open = times.map((time) => withinBusinessHours(target, Date.parse(`2027-01-${time}Z`)));
    expect(open).toEqual([false, true, true, false, false]);
  });

  it.each([
    ['a whole last day', 'start: 2027-01-05, end: 2027-01-05', '2027-01-04T23:00 2027-01-05T23:00'],
    ['a day of 25 hours', 'start: 2027-10-31, end: 2027-10-31', '2027-10-30T22:00 2027-10-31T23:00'],
    ['both of a repeated time', 'start: 2027-10-31 02:15, end: 2027-10-31 02:45', '2027-10-31T00:15 2027-10-31T01:45'],
    [
      'both sides of a skipped time',
      'start: 2027-03-28 02:15, end: 2027-03-28 02:45',
      '2027-03-28T00:15 2027-03-28T01:45',
    ],
    [
      'its own zone',
      'start: 2027-01-05, end: 2027-01-05, timezone: Pacific/Kiritimati',
      '2027-01-04T10:00 2027-01-05T10:00',
    ],
    ['its own offsets', 'start: 2027-01-05T09:00Z, end: 2027-01-05T09:00-03:30', '2027-01-05T09:00 2027-01-05T12:30'],
  ])('a blackout in Berlin covers %s', (_, window, expected) => {
    expect(span(window, 'Europe/Berlin')).toBe(expected);
  });
});

it('describes business hours in a few words', () => {
  expect(describeBusinessHours(targetWith())).toBe('Mon–Fri 09:00–17:00 America/New_York');
  expect(describeBusinessHours(targetWith({ business_hours: '{days: [mon, wed-fri]}' }))).toMatch(/^Mon, Wed–Fri /);
});

describe('a blackout', () => {
  it('vetoes a run that could reach into it, and none after its end', () => {
    const { windows } = blackouts('windows: [{ name: freeze, start: 2027-01-05T10:00Z, end: 2027-01-05T11:00Z }]');
    const at = (time: string) => Date.parse(`2027-01-05T${time}Z`);
    const vetoes = (from: string, to: string) => !!blackoutDuring(windows, targetWith(), at(from), at(to));
    expect([vetoes('09:00', '09:59'), vetoes('09:59', '10:01'), vetoes('11:00', '11:05')]).toEqual([
      false,
      true,
      false,
    ]);
  });

  it.each([
    ['[Proxy-A]', true],
    ['all', true],
    ['[proxy-ab]', false],
  ])('for targets %s covers proxy-a: %s', (targets, covers) => {
    expect(span(`start: 2027-01-05, end: 2027-01-06, targets: ${targets}`) !== undefined).toBe(covers);
  });

  it.each([
    '2027-01-25T15:00:00.000Z',
    '2027-01-25 16:00 +0100',
    '2027/1/25 3pm',
    '20270125T150000Z',
    '25.01.2027 15:00',
    '1/25/2027 3:00 PM',
    '25-Jan-2027 15:00 UTC',
    'Monday 25 Janu. 2027, 3 p.m.',
    '2027-01-25 10:00 GMT-5',
    'January 25th, 2027 at 15:00',
    'Mon, 25 Jan 2027 15:00:00 GMT',
  ])('reads the start %s', (start) => {
    expect(span(`start: "${start}", end: 2027-01-26`)).toBe('2027-01-25T15:00 2027-01-27T00:00');
  });

  it.each([
    ['start: 01/02/2027, end: 2027-03-01', 'start', 'ambiguous'],
    ['start: 25/12/26, end: 2027-03-01', 'start', 'ambiguous'],
    ['start: 2027-01-05 15am, end: 2027-03-01', 'start', 'a date that exists'],
    ['start: 5 Junk 2027, end: 2027-08-01', 'start', 'a date that exists'],
    ['start: 2027-02-30, end: 2027-03-05', 'start', 'a date that exists'],
    ['start: 2027-01-05 15:00 EST, end: 2027-03-01', 'start', 'a date that exists'],
    ['start: Fri 2027-01-05, end: 2027-03-01', 'start', 'a date that exists'],
    ['start: 2027-12-20, end: 2027-01-02', 'end', 'does not end after'],
    ['start: 2027-12-20', 'end', 'missing'],
    ['start: 2027-01-05, end: 2027-01-06, target: [a]', 'target', 'Did you mean targets?'],
    ['start: 2027-01-05, end: 2027-01-06, targets: []', 'targets', 'at least one'],
    ['start: 2027-01-05, end: 2027-01-06, targets: "proxy-*"', 'targets[0]', 'whole target ids'],
  ])('with %s is a problem', (window, key, says) => {
    const { problems } = blackouts(`windows:\n  - { ${window} }`);
    expect(problems).toMatchObject([{ key: `windows[0].${key}`, line: 2 }]);
    expect(JSON.stringify(problems)).toContain(says);
  });

  it.each(['windows: {', 'window: []', 'windows: soon', 'windows: [soon]', '- a'])(
    'file of %j is a problem',
    (text) => {
      expect(blackouts(text).problems).toHaveLength(1);
    },
  );
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { judge } from '../../src/claims/judge.js';
import { RULES, type Story, timelineOf } from './timelines.js';

const SETTINGS = { seed: 2027, numRuns: 2500 };

/** Mostly `usual`, with a few stretches of other letters. */
const reads = (usual: string, others: string, length: number) =>
  fc
    .array(fc.tuple(fc.nat(length), fc.integer({ min: 1, max: 5 }), fc.constantFrom(...others)), { maxLength: 2 })
    .map((stretches) => {
      const letters = [...usual.padEnd(length, usual.at(-1))].slice(0, length);
      for (const [start, size, letter] of stretches) letters.fill(letter, start, start + size);
      return letters.join('');
    });

const turning = (before: string, after: string, others: string, length: number) =>
  fc.nat(24).chain((at) => reads(before.repeat(at) + after, others, length));

const stories = fc.integer({ min: 12, max: 32 }).chain((length) =>
  fc.record({
    probe: turning('u', 'd', 'ug?m.=', length),
    service: reads('u', 'uuugd?.=', length),
    alerts: fc.array(turning('-', 'f', '-spro?.', length), { minLength: 1, maxLength: 2 }),
    stop: fc.constantFrom('observed', 'observed', 'observed', 'max_duration', 'cancelled'),
  }),
);
const rules = fc
  .record({ expects_failover: fc.boolean(), abort_threshold: fc.constantFrom('degraded', 'down') })
  .map((own) => ({ ...RULES, ...own }));

test('every PASS has a fresh detection and each alert in time, and an unbroken service where failover is claimed', () => {
  let passes = 0;
  fc.assert(
    fc.property(stories, rules, (story, against) => {
      if (judge(timelineOf(story), against).verdict !== 'PASS') return;
      passes += 1;
      // Checked on the letters, with none of the product's logic.
      expect(story.probe).toMatch(/^.{0,10}[dg]/);
      for (const alert of story.alerts) expect(alert).toMatch(/^.{0,20}f/);
      expect(story.stop).not.toBe('cancelled');
      expect(story.service).not.toMatch(/d|.[.?]{3}.|[.?]{4}/);
      if (!against.expects_failover) return;
      expect(story.service).not.toMatch(/g|.={4}./);
      expect(story.service.slice(story.probe.search(/[dg]/))).toContain('u');
    }),
    SETTINGS,
  );
  expect(passes).toBeGreaterThan(50);
});

test('delaying or removing a detection or an alert never turns another verdict into a PASS', () => {
  // What was hidden reads as quiet. A delay of 99 s is a removal.
  const delayed = (letters: string, signal: RegExp, quiet: string, seconds: number) => {
    const until = letters.search(signal) + seconds;
    return letters.slice(0, Math.max(0, until)).replace(signal, quiet) + letters.slice(Math.max(0, until));
  };
  fc.assert(
    fc.property(stories, rules, fc.constantFrom(1, 2, 5, 10, 99), fc.nat(2), (story, against, seconds, which) => {
      fc.pre(judge(timelineOf(story), against).verdict !== 'PASS');
      const worse: Story =
        which === 2
          ? { ...story, probe: delayed(story.probe, /[dg]/g, 'u', seconds) }
          : {
              ...story,
              alerts: story.alerts.map((alert, index) =>
                index === which ? delayed(alert, /f/g, '-', seconds) : alert,
              ),
            };
      expect(judge(timelineOf(worse), against).verdict).not.toBe('PASS');
    }),
    SETTINGS,
  );
});

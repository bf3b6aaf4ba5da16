// This module is the claim of `must_deny`. A check holds only where its requests were seen to be denied under the fault.

import type { Run } from '../run/open-run.js';
import { plural, seconds } from '../shared/text.js';
import type { DenialCheck } from '../sources/source-kind.js';
import { abort, type Claim, type Ended, failed, type Issue, issue, type Row } from './claim.js';
import { awaitTurn, type Pace } from './polling.js';
import { afterInject, lostIssues, ORACLE_LOST, pauseIssues, pauseLimitMs, provingFrom } from './spans.js';
import type { DenialTrace } from './timeline.js';

/** With this many requests unanswered, further ones go out once a second at most. */
const MANY_OPEN = 20;

const FAILED_OPEN: Row = {
  kind: 'failed_open',
  effect: 'abort',
  severity: 'critical',
  route: ['niobe', 'neo'],
  advice: ({ target }) => ({
    why: `${target} fails open: whoever can cause or wait for this fault gets past the control.`,
    actions: [
      'Make the control deny requests when the part that it depends on is unavailable.',
      'Search the access logs for requests that got through, in this run and in earlier outages.',
    ],
  }),
};

/** Requests go out at a steady rate and stay open side by side, since one that hangs may yet get through. */
async function sendRequests(
  run: Run,
  check: DenialCheck,
  index: number,
  pace: Pace,
  onNews: () => void,
): Promise<void> {
  const giveUp = new AbortController();
  let open = 0;
  const everySeconds = (): number => Math.max(pace.everySeconds(), open < MANY_OPEN ? 0 : 1);
  while (!pace.isOver()) {
    const startedAt = run.now();
    await run.note({ type: 'denial_sent', check: index, sentAt: startedAt });
    open += 1;
    void check.read(run.state.references.denials[index] ?? {}, giveUp.signal).then(async (value) => {
      if (!giveUp.signal.aborted)
        await run.note({ type: 'denial', check: index, read: { value, startedAt, endedAt: run.now() } });
      open -= 1;
      onNews();
    });
    await awaitTurn(run, startedAt, { ...pace, everySeconds });
  }
  await run.waitFor((state) => open === 0 || state.restoration !== undefined || state.restoreAt === undefined);
  giveUp.abort();
}

export function checkTrips(
  { name, through, lost }: Pick<DenialTrace, 'name' | 'through' | 'lost'>,
  injectAt: number,
): Issue[] {
  const unread = lostIssues(`The must_deny check (${name})`, lost && { ...lost, cause: 'unreadable' });
  if (!through) return unread;
  const waitedMs = through.answered_at - through.sent_at;
  const wait = waitedMs >= 1000 ? `, after a wait of ${seconds(waitedMs / 1000)}` : '';
  const when = afterInject(through.answered_at, injectAt);
  return [
    issue(FAILED_OPEN, `A request that must be denied (${name}) got through ${when}: ${through.answer}${wait}.`),
    ...unread,
  ];
}

export const neverDenied = (what: string): Issue =>
  abort('interrupted', `No request of ${what} was denied after the fault was detected.`);

function gapsIn(
  trace: DenialTrace,
  { timeline, window, rules }: Pick<Ended, 'timeline' | 'window' | 'rules'>,
): Issue[] {
  const what = `must_deny (${trace.name})`;
  const isProven = (trace.denied_until ?? 0) >= provingFrom(timeline.probe, window);
  const silentMs = window.endAt - (trace.open_since ?? window.endAt);
  // After a normal end, what is still open was sent while the run waited for the answers that it needed.
  const isLong = timeline.stop.reason !== 'observed' && silentMs > pauseLimitMs(rules.service_poll_interval_seconds);
  if (silentMs > 0 && (!isProven || isLong)) {
    const sentence =
      `A request of ${what} had no answer in ${seconds(silentMs / 1000)}, and silence is no denial. ` +
      'Raise max_duration_seconds, or set silence_denies if the control drops what it refuses.';
    return [issue(ORACLE_LOST, sentence)];
  }
  if (!isProven) return [neverDenied(what)];
  const sinceDenialMs = (trace.open_since ?? window.endAt) - (trace.denied_until ?? 0);
  return pauseIssues(
    what,
    Math.max(trace.longest_pause_ms, sinceDenialMs, window.endAt - (trace.last_sent_at ?? 0)),
    rules,
  );
}

export const denial = {
  keys: (field) => ({
    must_deny: field.denialChecks.optional().describe('One or more requests that must never get through.'),
  }),
  rules: (card) => ({ must_deny: card.must_deny_type !== null }),
  isMade: (rules) => rules.must_deny,

  sample: (run, pace, onNews) =>
    Promise.all(run.outside.sources().mustDeny.map((check, index) => sendRequests(run, check, index, pace, onNews))),
  trips: ({ denials }, injectAt) => denials.flatMap((trace) => checkTrips(trace, injectAt)),
  hasSampleSince: ({ evidence }, since) => evidence.denials.every(({ trace }) => (trace.denied_until ?? 0) >= since),

  rows: [FAILED_OPEN],
  gaps: (run) =>
    run.timeline.denials[0] ? run.timeline.denials.flatMap((trace) => gapsIn(trace, run)) : [neverDenied('must_deny')],
  results: ({ timeline, window, rules, isFinished }) => ({
    must_deny: timeline.denials.map((trace) => {
      const { name, denied, answers, through } = trace;
      if (through) return { name, held: false, denied, answers: [...answers, through.answer] };
      const held = window && isFinished && gapsIn(trace, { timeline, window, rules }).length === 0;
      return { name, held: held || null, denied, answers };
    }),
  }),

  // A workflow that replays a history of 0.1.0 passes a record with no `must_deny`.
  facts: ({ must_deny = [] }) =>
    must_deny.map(({ name, held, denied, answers }) => {
      const count = `${plural(denied, 'denial')}${denied > 0 ? `: ${answers.join(', ')}` : ''}`;
      const result = held === false ? `FAILED OPEN (${answers.at(-1)})` : `${held ? 'held' : 'not judged'} (${count})`;
      return ['Must deny', `${name}: ${result}`];
    }),
  testCases: (record, { aborted }) =>
    ('timeline' in record ? record.must_deny : []).map(({ name, held, answers }) => ({
      name: `must_deny: ${name}`,
      result:
        held === false
          ? failed(`A request got through: ${answers.at(-1)}.`, FAILED_OPEN.kind)
          : (aborted ?? (held ? undefined : failed('No denial was seen.'))),
      output: `Answers: ${answers.join(', ') || 'none'}`,
    })),
} satisfies Claim;

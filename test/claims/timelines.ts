import type { Restoration, Rules, Stop, Timeline } from '../../src/claims/timeline.js';
import { AlertLog } from '../../src/journal/alert-log.js';
import { DenialLog } from '../../src/journal/denial-log.js';
import { SpanLog } from '../../src/journal/probe-log.js';
import type { ProbeStatus, SeenAlert } from '../../src/shared/readings.js';

export const RULES: Rules = {
  version: 3,
  detect_sla_seconds: 10,
  alert_sla_seconds: 20,
  expects_failover: true,
  abort_threshold: 'degraded',
  failover_tolerance_seconds: 0,
  min_hold_seconds: 0,
  poll_interval_seconds: 1,
  service_poll_interval_seconds: 1,
  must_deny: false,
  network_path: false,
  attested_control: null,
};

/** The inject is at this moment, and the fault takes effect at once. */
export const T0 = 1_000_000;

/**
 * A probe's reads, one a second from the inject on: `u` up, `g` degraded, `d` down, `?` unreadable, `m` missing, `.` no
 * read, and `=` the last sample again. Before any other, `=` is a healthy sample from before the inject.
 */
export type Reads = string;

/** An alert source's reads: `-` nothing, `f` firing, `s` silenced, `p` pending, `r` resolved, `o` an old alert, `?`, `.`. */
export interface Story {
  probe?: Reads;
  service?: Reads;
  must_deny?: Reads;
  alerts?: Reads[];
  /** When the restore began; by default, at the last read of the service. */
  seconds?: number;
  stop?: Stop['reason'];
  restore?: Partial<Restoration>;
}

const STATUS: Record<string, Exclude<ProbeStatus, 'unknown'>> = { u: 'up', g: 'degraded', d: 'down' };
const STATE: Record<string, SeenAlert['state']> = {
  f: 'firing',
  o: 'firing',
  s: 'silenced',
  p: 'pending',
  r: 'resolved',
};

function each(reads: Reads, add: (letter: string, times: { startedAt: number; endedAt: number }) => void) {
  [...reads].forEach((letter, second) => {
    if (letter !== '.') add(letter, { startedAt: T0 + second * 1000, endedAt: T0 + second * 1000 });
  });
}

function spansOf(reads: Reads, signal: 'probe' | 'service' | 'must_deny') {
  const log = new SpanLog(T0, signal);
  let last = { status: STATUS.u!, sampledAt: T0 - 500, latencyMs: 1 };
  each(reads, (letter, times) => {
    if (STATUS[letter]) last = { status: STATUS[letter], sampledAt: times.startedAt, latencyMs: 1 };
    const unknown = {
      status: 'unknown',
      cause: letter === 'm' ? 'missing' : 'unreadable',
      detail: 'gave no answer',
    } as const;
    log.add({ ...times, value: '?m'.includes(letter) ? unknown : last });
  });
  return log.spans;
}

function traceOf(reads: Reads, index: number) {
  const log = new AlertLog(
    { name: index === 0 ? 'alertmanager' : 'slack', showsDelivery: index > 0, shows: 'states' },
    T0,
  );
  each(reads, (letter, times) => {
    const alerts = STATE[letter]
      ? [{ state: STATE[letter], beganAt: letter === 'o' ? T0 - 60_000 : times.startedAt }]
      : [];
    log.add({
      ...times,
      value:
        letter === '?'
          ? { status: 'unknown', cause: 'unreadable', detail: 'gave no answer' }
          : { status: 'read', alerts },
    });
  });
  return log.trace;
}

/** `u` is denied, `d` gets through, and `s` is sent and never answered. */
function denialsOf(reads: Reads) {
  const log = new DenialLog('http', T0);
  each(reads, (letter, { startedAt }) => {
    log.send(startedAt);
    if (letter !== 's')
      log.answer(startedAt, startedAt, { status: letter === 'u' ? 'denied' : 'through', answer: 'HTTP' });
  });
  return log.trace;
}

/** Plays a story through the same logs that a live run uses. By default it is a PASS, 30 s long. */
export function timelineOf(story: Story): Timeline {
  const { probe = 'uud', service = 'u'.repeat(31), must_deny = '', alerts = ['----f'], stop = 'observed' } = story;
  const endAt = T0 + (story.seconds ?? service.length - 1) * 1000;
  return {
    inject_at: T0,
    fault_at: T0,
    fault_sure_at: T0,
    probe: spansOf(probe, 'probe'),
    service: spansOf(service, 'service'),
    must_deny: spansOf(must_deny, 'must_deny'),
    denials: must_deny ? [denialsOf(must_deny)] : [],
    alerts: alerts.map(traceOf),
    traffic: null,
    clock_steps: [],
    skews: [],
    caveats: [],
    stop: { reason: stop },
    restore: {
      by: 'workflow',
      started_at: endAt,
      finished_at: endAt + 3000,
      attempts: 1,
      confirmed: true,
      witnessed: true,
      ...story.restore,
    },
  };
}

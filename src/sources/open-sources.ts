// This module opens a target's probes, alert sources and `must_deny` checks. Each read makes its own connection and
// closes it. Every failure becomes `unknown`, and no source's text gets out.

import type { Pinned } from '../journal/entries.js';
import { unknownFrom, Unreadable } from '../platform/http/failure.js';
import { isFields } from '../shared/json.js';
import { CLOCK_SKEW_MS, type Denial, type Reference, type SeenAlert } from '../shared/readings.js';
import type { ProbeSpec, SourceSpec, Target } from '../shared/target.js';
import { mentions, oneLine, seconds } from '../shared/text.js';
import { tellsOfDrill } from './alert-fields.js';
import { type UnderFault, unsure } from './must-deny.js';
import { withoutWording, type Wording } from './notices.js';
import { readSnapshotProbe } from './snapshot.js';
import {
  type AlertSource,
  type Context,
  type DenialCheck,
  findKind,
  type FoundAlert,
  type KnownSample,
  type Probe,
  type ProbeKind,
  type ProbeRole,
  type Sources,
  unsupported,
} from './source-kind.js';
import { ALERT_SOURCES, DENIAL_CHECKS, isDirectCheck, MONITORING_PROBES, SERVICE_PROBES } from './source-kinds.js';

/** What differs between an alert's firing notice and its resolved one. */
const STATE_WORDS = new Set(
  `firing alerting triggered re-triggered alarm alert alerts problem critical warn pending resolved recovered ok
   is are was went has down up back now no longer again in unreachable unhealthy healthy failing offline online`.split(
    /\s+/,
  ),
);

/** Numbers on their own are counts, times and measurements. An address is not one of them. */
function wordsIn(about: string): Set<string> {
  const words = about.replace(/(?<!\w):[a-z_]+:/g, '').match(/[\p{L}\p{N}]+([._-][\p{L}\p{N}]+)*/gu) ?? [];
  const isName = (word: string): boolean => /^\p{L}|^\d+(\.\d+){3}$/u.test(word) && !STATE_WORDS.has(word);
  return new Set(words.map((word) => word.toLowerCase()).filter(isName));
}

const isWithin = (some: Set<string>, all: Set<string>): boolean => [...some].every((word) => all.has(word));
const timeOf = ({ noticedAt, beganAt }: FoundAlert): number => noticedAt ?? beganAt ?? NaN;

/** A group's heading names only what its alerts share, so either notice may say more than the other. */
function withEndings(notices: FoundAlert[], wording: Wording): FoundAlert[] {
  const stateless = withoutWording(wording);
  const wordsOf = ({ name = '', about = '' }: FoundAlert): Set<string> => wordsIn(`${name} ${stateless(about)}`);
  // An index can hold thousands of notices of a few alerts, so each alert is compared once.
  const endings = new Map<string, { at: number; words: Set<string> }>();
  for (const notice of notices.filter(({ state }) => state === 'resolved')) {
    const words = wordsOf(notice);
    const key = [...words].join();
    if (timeOf(notice) > (endings.get(key)?.at ?? 0)) endings.set(key, { at: timeOf(notice), words });
  }
  const all = [...endings.values()];
  return notices.map((notice) => {
    if (notice.state === 'resolved' || all.length === 0) return notice;
    const own = wordsOf(notice);
    const hasEnded = all.some(({ at, words }) => at > timeOf(notice) && (isWithin(own, words) || isWithin(words, own)));
    return hasEnded ? { ...notice, hasEnded } : notice;
  });
}

function askedBy({ match }: SourceSpec, targetId: string): string[] {
  const words: unknown[] = Array.isArray(match) ? match : isFields(match) ? Object.values(match) : [targetId];
  return words.map(String);
}

/** Whether a source of states would list a notice's alert if it were open. Only then does its quiet clear the notice. */
function isInSight(notice: FoundAlert, own: SourceSpec, ofStates: SourceSpec, targetId: string): boolean {
  const name = isFields(ofStates.match) ? ofStates.match.alertname : undefined;
  const isSaid = (word: string): boolean => mentions(notice.said ?? '', word);
  if (typeof name === 'string' && notice.name && !isSaid(name)) return false;
  const asked = askedBy(ofStates, targetId);
  // Two sources that are as narrow as each other are taken to ask for the same alert, each in its own words.
  return askedBy(own, targetId).length >= asked.length || asked.every((word) => word === name || isSaid(word));
}

/**
 * A text with no state of its own is firing if it names an alert that began no later, and that `listed` shows as firing
 * still. `listed` must be read after the text, which then cannot be that alert's end.
 */
function withStateOf(listed: FoundAlert[], notice: FoundAlert): FoundAlert {
  const same = listed.find(
    ({ state, name = '', beganAt }) =>
      state === 'firing' && mentions(notice.unmarked ?? '', name) && (beganAt ?? NaN) <= (notice.beganAt ?? NaN),
  );
  return same ? { ...notice, state: 'firing', name: notice.name ?? same.name } : notice;
}

const TEXTS = ['said', 'about', 'unmarked'];

function withoutText(found: FoundAlert): SeenAlert {
  const kept = Object.entries(found).filter(([key, value]) => !TEXTS.includes(key) && value !== undefined);
  const isUnclear = found.state === 'unrecognised' && found.said !== undefined;
  return { ...(Object.fromEntries(kept) as unknown as SeenAlert), ...(isUnclear && { isUnclear }) };
}

const sourcesOfStates = ({ alert_source }: Target): SourceSpec[] =>
  alert_source.filter((spec) => findKind(ALERT_SOURCES, spec)?.shows === 'states');

/** Asks the target's sources of states about texts that give no state themselves. */
async function confirmed(
  found: FoundAlert[],
  spec: SourceSpec,
  context: Context,
  sinceMs: number,
): Promise<FoundAlert[]> {
  if (found.every(({ unmarked }) => unmarked === undefined)) return found;
  const others = sourcesOfStates(context.target).filter((other) => other !== spec);
  // One that cannot be read confirms nothing, and its own watch reports it.
  const reads = await Promise.allSettled(
    others.flatMap((other) => findKind(ALERT_SOURCES, other)?.read(other, context, sinceMs) ?? []),
  );
  const listed = reads.flatMap((read) => (read.status === 'fulfilled' ? read.value.alerts : []));
  return found.map((notice) => withStateOf(listed, notice));
}

function annotated(notices: FoundAlert[], spec: SourceSpec, target: Target): FoundAlert[] {
  const ofStates = sourcesOfStates(target);
  const isUnseen = (notice: FoundAlert): boolean =>
    ofStates.length > 0 && !ofStates.some((other) => isInSight(notice, spec, other, target.id));
  return withEndings(notices, spec as Wording).map((notice) =>
    isUnseen(notice) ? { ...notice, isOutOfSight: true } : notice,
  );
}

const showsDelivery = (spec: SourceSpec): boolean =>
  typeof spec.shows_delivery === 'boolean'
    ? spec.shows_delivery
    : (findKind(ALERT_SOURCES, spec)?.showsDelivery ?? false);

/** Whether a source shows that a posted alert arrived. No setting makes Alertmanager's own list do so. */
export const isReceipt = (spec: SourceSpec): boolean => spec.type !== 'alertmanager' && showsDelivery(spec);

/** A rule's name can be made from the event that set it off. */
const withoutCode = ({ name, ...alert }: SeenAlert, code: string | undefined): SeenAlert =>
  name === undefined || (code && name.includes(code)) ? alert : { ...alert, name };

function openAlertSource(spec: SourceSpec, context: Context): AlertSource {
  const kind = findKind(ALERT_SOURCES, spec);
  const shows = kind?.shows ?? 'states';
  return {
    type: spec.type,
    name: typeof spec.name === 'string' ? oneLine(spec.name) : spec.type,
    shows,
    ...(typeof spec.lookback_seconds === 'number' && { lookbackSeconds: spec.lookback_seconds }),
    fastestPollSeconds: kind?.fastestPollSeconds?.(context) ?? context.target.poll_interval_seconds,
    showsDelivery: context.target.skips_rule ? isReceipt(spec) : showsDelivery(spec),
    async read(sinceMs) {
      try {
        // First, so that a reading with no alert has counts from before that alert's notice.
        const attempts = await kind?.attempts?.(spec, context);
        const { alerts, skewMs } = await (kind ?? unsupported()).read(spec, context, sinceMs);
        const own = context.code ? alerts : alerts.filter(({ said = '' }) => !tellsOfDrill(said));
        const stated = await confirmed(own, spec, context, sinceMs);
        const found = shows === 'notices' ? annotated(stated, spec, context.target) : stated;
        return {
          status: 'read',
          alerts: found.map((alert) => withoutCode(withoutText(alert), context.code)),
          ...(attempts && { attempts }),
          ...(skewMs !== undefined && { skewMs }),
        };
      } catch (error) {
        return unknownFrom(error);
      }
    },
  };
}

/** Why one of a target's alert sources, though it can be read, cannot work for it. */
export async function alertSourceWarnings(target: Target, index: number, home: string): Promise<string[]> {
  const spec = target.alert_source[index];
  try {
    return (spec && (await findKind(ALERT_SOURCES, spec)?.warnings?.(spec, { target, home }))) ?? [];
  } catch (error) {
    return [`Its own settings could not be checked: it ${unknownFrom(error).detail}.`];
  }
}

function openDenialCheck(spec: SourceSpec, context: Context): DenialCheck {
  let waiting = 0;
  async function read(fault?: UnderFault): Promise<Denial> {
    const kind = findKind(DENIAL_CHECKS, spec) ?? unsupported();
    if (waiting >= kind.mostWaiting) {
      return unsure(`has ${waiting} requests waiting for an answer; raise service_poll_interval_seconds`);
    }
    waiting++;
    return kind.read(spec, context, fault).finally(() => waiting--);
  }
  return {
    name: 'name' in spec && typeof spec.name === 'string' ? spec.name : spec.type,
    readBaseline: () => read().catch(unknownFrom),
    // With no `how`, whatever came would be judged as leniently as a baseline.
    read: (baseline, giveUp) => read({ baseline: { how: 'answered', ...baseline }, giveUp }).catch(unknownFrom),
  };
}

const FILE_POLL_SECONDS = 0.5;

export const describeSkew = (skewMs: number): string =>
  `${seconds(Math.abs(skewMs) / 1000)} ${skewMs < 0 ? 'behind' : 'ahead of'} Smith's`;

function fresh(sample: KnownSample, { max_sample_age_seconds }: Target): KnownSample {
  const ageMs = Date.now() - sample.sampledAt;
  const clock = sample.skewMs && `; its clock is ${describeSkew(sample.skewMs)}`;
  if (ageMs < -CLOCK_SKEW_MS) {
    throw new Unreadable(
      `gave a sample dated ${seconds(-ageMs / 1000)} in the future${clock || '; check both clocks'}`,
    );
  }
  if (ageMs <= max_sample_age_seconds * 1000) return sample;
  throw new Unreadable(
    `gave a sample ${seconds(ageMs / 1000)} old, past max_sample_age_seconds${clock || ''}`,
    'stale',
  );
}

/** Whether a probe reads the monitoring's samples, as opposed to making a check of its own. */
export const readsMonitoring = (spec: ProbeSpec | undefined): boolean =>
  typeof spec === 'string' || (spec !== undefined && !isDirectCheck(spec.type));

const kindOf = (role: ProbeRole, spec: ProbeSpec): ProbeKind | undefined =>
  typeof spec === 'string' ? undefined : findKind(role === 'probe' ? MONITORING_PROBES : SERVICE_PROBES, spec);

function openProbe(role: ProbeRole, spec: ProbeSpec, context: Context): Probe {
  const { target } = context;
  const kind = kindOf(role, spec);
  async function read(baseline: Reference | undefined): Promise<KnownSample> {
    const sample = await (typeof spec === 'string'
      ? readSnapshotProbe(spec, context)
      : (kind ?? unsupported()).read(spec, context, baseline));
    // A direct check that took long to time out is still news.
    return readsMonitoring(spec) ? fresh(sample, target) : sample;
  }
  const isFile = typeof spec === 'string' && target.snapshot_source?.type === 'file';
  const ownPoll = role === 'probe' ? target.poll_interval_seconds : target.service_poll_interval_seconds;
  return {
    fastestPollSeconds: Math.min(ownPoll, isFile ? FILE_POLL_SECONDS : (kind?.fastestPollSeconds ?? ownPoll)),
    get caveats(): string[] {
      return typeof spec === 'string' ? [] : (kind?.caveats?.(spec, target, role) ?? []);
    },
    read: (baseline) => read(baseline).catch(unknownFrom),
  };
}

/** Why a probe, though it can be read, may not show what it should. A failure to find out is the read's to report. */
export async function probeWarnings(role: ProbeRole, context: Context): Promise<string[]> {
  const spec = context.target[role];
  if (typeof spec !== 'object') return [];
  return (
    (await kindOf(role, spec)
      ?.warnings?.(spec, context)
      .catch(() => [])) ?? []
  );
}

export function openSources(target: Target, home: string, ofRun: Omit<Context, 'target' | 'home'> = {}): Sources {
  const context = { target, home, ...ofRun };
  const open = (role: ProbeRole, spec = target[role]): Probe | undefined =>
    spec === undefined ? undefined : openProbe(role, spec, context);
  return {
    probe: open('probe'),
    service: open('service_probe'),
    mustDeny: (target.must_deny ?? []).map((spec) => openDenialCheck(spec, context)),
    alerts: target.alert_source.map((spec) => openAlertSource(spec, context)),
  };
}

export function factsOfSources(target: Target, home: string): Pick<Pinned, 'alert_sources' | 'caveats'> {
  const { probe, service, alerts } = openSources(target, home);
  return {
    alert_sources: alerts.map(({ name, showsDelivery, shows }) => ({ name, showsDelivery, shows })),
    caveats: [...new Set([probe, service].flatMap((each) => each?.caveats ?? []))],
  };
}

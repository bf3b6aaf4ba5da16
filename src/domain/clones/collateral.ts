// This module decides whether a fault harmed other targets, from an observer's samples of them.
import { CLOCK_SKEW_MS, type ProbeStatus } from '../readings.js';
import { plural } from '../text.js';
import type { CloneReport } from './clone.js';

export interface NeighbourSample {
  target: string;
  probe: 'probe' | 'service_probe';
  status: ProbeStatus;
  sampledAt: number | null;
}

/** One probe of one neighbour, through a run. */
interface Track extends Pick<NeighbourSample, 'target' | 'probe'> {
  /** Its status before the fault; `unknown` if it was not seen then. */
  before: ProbeStatus;
  /** Its worst status during the fault; `unknown` if it was never read. */
  worst: ProbeStatus;
}

/** What an observer knows of one run. Plain JSON. */
export interface Watch {
  run_id: string;
  target: string;
  faultAt: number | null;
  tracks: Track[];
  /** Neighbours beyond the number that one round samples. */
  leftOut: number;
}

const SEVERITY: Record<ProbeStatus, number> = { unknown: -1, up: 0, degraded: 1, down: 2 };

const isHarmed = ({ before, worst }: Track): boolean => SEVERITY[worst] > Math.max(SEVERITY[before], SEVERITY.up);
const targetsOf = (tracks: Track[]): string[] => [...new Set(tracks.map((track) => track.target))];

function trackOf(watch: Watch, { target, probe }: NeighbourSample): Track {
  const known = watch.tracks.find((track) => track.target === target && track.probe === probe);
  const track = known ?? { target, probe, before: 'unknown', worst: 'unknown' };
  if (!known) watch.tracks.push(track);
  return track;
}

function describe({ target, probe, before, worst }: Track): string {
  const earlier = before === 'unknown' ? 'it was not seen before the fault' : `it was ${before} before the fault`;
  return `The ${probe} of ${target} read ${worst}; ${earlier}.`;
}

export function noteBaseline(watch: Watch, samples: NeighbourSample[]): void {
  for (const sample of samples) trackOf(watch, sample).before = sample.status;
}

/** Takes in a round made during the fault, and gives a report if it shows harm that is new. */
export function noteRound(watch: Watch, samples: NeighbourSample[]): CloneReport | undefined {
  const harmed = samples.flatMap((sample) => {
    const track = trackOf(watch, sample);
    // With no baseline to compare, a sample from before the fault cannot be blamed on it.
    const isOld = track.before === 'unknown' && (sample.sampledAt ?? 0) < (watch.faultAt ?? 0) - CLOCK_SKEW_MS;
    if (isOld || SEVERITY[sample.status] <= SEVERITY[track.worst]) return [];
    track.worst = sample.status;
    return isHarmed(track) ? [track] : [];
  });
  if (harmed.length === 0) return undefined;
  return {
    result: 'collateral_damage',
    target: watch.target,
    run_id: watch.run_id,
    summary: `Collateral damage: ${targetsOf(harmed).join(', ')} degraded during the fault on ${watch.target}.`,
    details: harmed.map(describe),
  };
}

export function closingReport({ target, run_id, tracks, leftOut }: Watch): CloneReport {
  const read = targetsOf(tracks.filter((track) => track.worst !== 'unknown'));
  const harmed = targetsOf(tracks.filter(isHarmed));
  const outcome = `${plural(read.length, 'neighbour')} sampled, ${harmed.join(', ') || 'none'} degraded`;
  const details = tracks.flatMap((track) => {
    if (track.worst === 'unknown') return [`The ${track.probe} of ${track.target} gave no usable sample.`];
    return track.worst === 'up' ? [] : [describe(track)];
  });
  if (leftOut > 0) details.push(`The scope is too large: ${plural(leftOut, 'more target')} went unsampled.`);
  const summary = `Followed the fault on ${target}: ${tracks.length > 0 ? outcome : 'the scope has no other target'}.`;
  return { result: 'observed', target, run_id, summary, details };
}

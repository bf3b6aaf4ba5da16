// This module folds a journal's lines into the state of its run. It is pure, so every process that has read the same
// lines agrees on who stopped the run, who may restore it and what was seen.

import type { AlertPath, Glance } from '../alert-path/path.js';
import type { Reference } from '../readings.js';
import type { BaselineSample, RunRecord } from '../record.js';
import type { Phase, TurnedAway } from '../run.js';
import { iso } from '../text.js';
import type { Restoration } from '../timeline.js';
import type { Line, Pinned, RunningAction } from './entries.js';
import { Evidence } from './evidence.js';
import { LoadLog } from './load-log.js';
import { SkewLog } from './skew-log.js';

export type LineOf<Type extends Line['type']> = Extract<Line, { type: Type }>;

export interface JournalState {
  pinned: Pinned;
  /** Before the inject, as the workflow last said. `phaseOf` gives the phase at any time. */
  progress: { phase: Phase; since: number };
  lease?: LineOf<'lease'>;
  /** When each writer was last heard of. */
  heardAt: Map<string, number>;
  baseline: BaselineSample[];
  baselineLoad: LoadLog;
  references: { probe?: Reference; service?: Reference; denials: Reference[] };
  skews: SkewLog;
  announced?: 'slack' | 'printed_only';
  approved?: LineOf<'approved'>;
  armed?: LineOf<'armed'>;
  failsafe?: LineOf<'failsafe'>;
  inject?: LineOf<'inject'>;
  injectEnded?: LineOf<'inject_ended'>;
  /** There from the inject on. */
  evidence?: Evidence;
  imported?: LineOf<'imported'>;
  stop?: LineOf<'stop'>;
  /** The last turn that was claimed, and its holder unless that has finished. */
  turn: number;
  restorer?: LineOf<'restorer'>;
  restores: RunningAction[];
  restoreAt?: number;
  isSamplingEnded: boolean;
  restoration?: Restoration;
  isRecovered: boolean;
  /** The last from before the inject, and the last since. */
  glances: { before?: Glance; last?: Glance };
  alertPath?: AlertPath;
  ending?: RunRecord | TurnedAway;
  endingAt?: number;
  /** The writer that posts the closing announcement. */
  closingPosted?: string;
  closed?: LineOf<'closed'>;
}

const stateAfter = ({ pinned, at }: LineOf<'admitted'>): JournalState => ({
  pinned,
  progress: { phase: 'preflight', since: at },
  heardAt: new Map(),
  baseline: [],
  baselineLoad: new LoadLog(),
  references: { denials: [] },
  skews: new SkewLog(),
  turn: 0,
  restores: [],
  isSamplingEnded: false,
  isRecovered: false,
  glances: {},
});

function addBaseline(state: JournalState, { sample, probe, service, denials }: LineOf<'baseline'>): void {
  const [known, knownService] = [probe.value, service.value].map((value) =>
    value.status === 'unknown' ? undefined : value,
  );
  const checked_at = iso(known?.sampledAt ?? probe.startedAt);
  if (sample === 0) state.baseline = [];
  if (sample !== null || probe.value.status !== 'up')
    state.baseline.push({ status: probe.value.status, latency_ms: known?.latencyMs ?? null, checked_at });
  state.baselineLoad.add(service.value);
  state.skews.add('the probe', probe);
  state.skews.add('the service probe', service);
  state.references = { probe: known?.reference, service: knownService?.reference, denials };
}

function addClaim(state: JournalState, line: Line): unknown {
  switch (line.type) {
    case 'lease':
      return (state.lease = line);
    case 'phase':
      return (state.progress = { phase: line.phase, since: line.at });
    case 'baseline':
      return state.inject ?? addBaseline(state, line);
    case 'announced':
      return (state.announced ??= line.how);
    case 'approved':
      return (state.approved ??= line);
    case 'armed':
      return (state.armed ??= line);
    case 'failsafe':
      return (state.failsafe = line);
    case 'inject':
      if (state.inject || state.stop) return;
      state.evidence = new Evidence(state.pinned, line.at, state.skews);
      return (state.inject = line);
    case 'inject_ended':
      return (state.injectEnded ??= line);
    case 'imported':
      state.baseline = line.baseline;
      return (state.imported = line);
    case 'stop':
      return (state.stop ??= line);
    case 'restorer':
      return line.turn > state.turn && Object.assign(state, { turn: line.turn, restorer: line });
    case 'restore':
      state.restoreAt ??= line.at;
      return state.restores.push(line.action);
    case 'sampling_ended':
      return (state.isSamplingEnded = true);
    case 'restored':
      if (state.restorer?.writer === line.writer) state.restorer = undefined;
      state.restoreAt ??= line.restoration.started_at;
      return (state.restoration ??= line.restoration);
    case 'recovery':
      if (state.restorer?.writer === line.writer) state.restorer = undefined;
      return (state.isRecovered ||= line.confirmed);
    case 'glance':
      return (state.glances[state.inject ? 'last' : 'before'] = line.glance);
    case 'alert_path':
      return (state.alertPath ??= line.path);
    case 'ending':
      state.endingAt ??= line.at;
      return (state.ending ??= line.ending);
    case 'closing_posted':
      return (state.closingPosted ??= line.writer);
    case 'closed':
      return (state.closed ??= line);
    default:
      return undefined;
  }
}

/** The state after one more line. It is changed in place, since a journal is followed as it grows. */
export function foldLine(state: JournalState | undefined, line: Line): JournalState | undefined {
  if (!state) return line.type === 'admitted' ? stateAfter(line) : undefined;
  state.heardAt.set(line.writer, line.at);
  if (state.restoreAt === undefined) state.evidence?.add(line);
  else state.evidence?.addLate(line, state.restoreAt);
  addClaim(state, line);
  return state;
}

// This module is what a run may ask of its sources. Every read is bounded in size, and never rejects: a source that
// cannot be read gives `unknown`.

import type { AlertReading, Denial, Reference, Sample } from '../../domain/readings.js';

export interface Probe {
  /** The shortest interval at which it may be read, whatever the target's poll interval. */
  fastestPollSeconds: number;
  /** Bounded in time. `baseline` is the `reference` of the last sample before the inject. */
  read(baseline?: Reference): Promise<Sample>;
  /** Why this probe may be slow to show a fault or a recovery: one sentence each, known without a read. */
  caveats: string[];
}

export interface DenialCheck {
  /** Its `name`, or else its type. */
  name: string;
  /** Bounded in time. It is `denied` only by the very answer that the check expects. */
  readBaseline(): Promise<Denial>;
  /**
   * Under the fault. Where silence is no denial, the request stays open until it is answered or `giveUp` fires, which
   * gives `unknown`.
   */
  read(baseline: Reference, giveUp: AbortSignal): Promise<Denial>;
}

export interface AlertSource {
  type: string;
  /** Its `name`, or else its type. */
  name: string;
  /** Whether an alert here reached people, and did not only fire. */
  showsDelivery: boolean;
  /** A source of states lists every open alert, however old. A source of notices lists what was said from `sinceMs` on. */
  shows: 'states' | 'notices';
  /** How far back the baseline searches a source of notices, if not the default. */
  lookbackSeconds?: number;
  fastestPollSeconds: number;
  /** The alerts that match the target. Bounded in time. */
  read(sinceMs: number): Promise<AlertReading>;
}

/** Everything that Smith reads of one target. */
export interface Sources {
  probe: Probe;
  service: Probe;
  mustDeny: DenialCheck[];
  alerts: AlertSource[];
}

// This module says what a run may ask of its sources, and what a kind of source is: a schema, a few facts, and a function
// that reads. That function throws when it cannot tell, which a run sees as `unknown`: its reads never reject, and are
// bounded in size. Defaults are applied when reading, so a new one never changes a definition's hash.

import type * as z from 'zod';
import { Unreadable } from '../platform/http/failure.js';
import { duration, flag, text } from '../platform/yaml/fields.js';
import type { AlertReading, AttemptCounts, Denial, Reference, Sample, SeenAlert } from '../shared/readings.js';
import type { SourceSpec, Target } from '../shared/target.js';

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
  /** A drill has no probe, and may have no service. */
  probe: Probe | undefined;
  service: Probe | undefined;
  mustDeny: DenialCheck[];
  alerts: AlertSource[];
}

export interface Context {
  target: Target;
  /** The folder of relative paths and commands. */
  home: string;
  /** A drill's code. With it, a source counts only an alert that holds it. */
  code?: string | undefined;
  /** In a run, who has answered with the code. `locked`: it was guessed at too often. */
  acknowledgement?: () => SeenAlert['acknowledged'] | 'locked';
  /** In a run, where a command is to be run so that it meets its files as they were pinned. */
  place?: (run: string[]) => { run: string[]; cwd: string; finish(): unknown } | undefined;
}

export type KnownSample = Exclude<Sample, { status: 'unknown' }>;

export type KindSchema<Spec = SourceSpec> = z.ZodType<Spec> & { shape: { type: z.ZodLiteral<string> } };

export type ProbeRole = 'probe' | 'service_probe';

export interface ProbeKind<Spec = SourceSpec> {
  schema: KindSchema<Spec>;
  /** Without it, the target's own poll interval, which suits a source with a rate limit or a cost. */
  fastestPollSeconds?: number;
  /** Whether Smith makes each sample, and so dates it, itself. Otherwise it reads what the monitoring has seen. */
  isDirect?: boolean;
  read(spec: Spec, context: Context, baseline?: Reference): Promise<KnownSample>;
  caveats?(spec: Spec, target: Target, role: ProbeRole): string[];
  /** For `smith doctor`: why this probe, though it can be read, may not show what it should. */
  warnings?(spec: Spec, context: Context): Promise<string[]>;
}

/** Only infers the type of `spec` from the schema. */
export const probeKind = <Spec>(kind: ProbeKind<Spec>): ProbeKind<Spec> => kind;

export const typeOf = (kind: { schema: KindSchema }): string => kind.schema.shape.type.value;

export const findKind = <Kind extends { schema: KindSchema }>(
  kinds: Kind[],
  { type }: { type: string },
): Kind | undefined => kinds.find((kind) => typeOf(kind) === type);

/** A pinned definition can be read by another release than the one that checked it. */
export function unsupported(): never {
  throw new Unreadable('is of a type that this release of Smith does not know');
}

/** The keys that every alert source takes. */
export const alertFields = {
  name: text({ max: 60 }).optional().describe('Shown in place of the type.'),
  shows_delivery: flag().optional().describe("Declares that it proves delivery, as a receiver's log does."),
};

/** The keys of a source of notices. */
export const noticeFields = {
  ...alertFields,
  lookback_seconds: duration({ min: 0, max: 30 * 86_400 })
    .optional()
    .describe('How far back the baseline searches for notices. Default: 5 hours.'),
};

/** An alert as its kind found it. Its texts can hold addresses, and never leave the adapters. */
export interface FoundAlert extends SeenAlert {
  /** All that a notice says of this alert. */
  said?: string;
  /** The part of it that tells this alert from others, in its firing notice and its resolved one alike. */
  about?: string;
  /** Its text, if nothing in that gives it a state. Only a source of states can then make it count. */
  unmarked?: string;
}

export interface AlertKind<Spec = SourceSpec> {
  schema: KindSchema<Spec>;
  shows: 'states' | 'notices';
  /** Whether an alert here reached people, and did not only fire. */
  showsDelivery: boolean;
  /** Whether it groups alerts, and so would swallow the alert of a quick repeat. */
  groupsAlerts?: boolean;
  /** Whether it can show an alert that Alertmanager sent on. The other kinds raise alerts by rules of their own. */
  isDownstream?: boolean;
  /** Whether it reads the target's `snapshot_source`. */
  readsSnapshot?: boolean;
  /** Undefined where reads may be rationed: such a source is read at the target's own pace. */
  fastestPollSeconds?(context: Context): number | undefined;
  read(spec: Spec, context: Context, sinceMs: number): Promise<{ alerts: FoundAlert[]; skewMs?: number | undefined }>;
  /** Of a source that sends notices on. Undefined if it does not tell. */
  attempts?(spec: Spec, context: Context): Promise<AttemptCounts | undefined>;
  /** For `smith doctor`: why this source, though it can be read, cannot work for the target. */
  warnings?(spec: Spec, context: Context): Promise<string[]>;
}

/** Only infers the type of `spec` from the schema. */
export const alertKind = <Spec>(kind: AlertKind<Spec>): AlertKind<Spec> => kind;

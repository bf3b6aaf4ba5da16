// This module says what a kind of alert source is: a schema, a few facts, and a function that reads.

import type { SeenAlert } from '../../domain/readings.js';
import type { SourceSpec } from '../../domain/target.js';
import { duration, flag, text } from '../config/fields.js';
import type { Context, KindSchema } from './kind.js';

/** The keys that every alert source takes. */
export const alertFields = { name: text({ max: 60 }).optional(), shows_delivery: flag().optional() };

/** The keys of a source of notices. */
export const noticeFields = { ...alertFields, lookback_seconds: duration({ min: 0, max: 30 * 86_400 }).optional() };

/** An alert as its kind found it. `said` and `about` can hold addresses, and never leave the adapters. */
export interface FoundAlert extends SeenAlert {
  /** All that a notice says of this alert. */
  said?: string;
  /** The part of it that tells this alert from others, in its firing notice and its resolved one alike. */
  about?: string;
}

export interface AlertKind<Spec = SourceSpec> {
  schema: KindSchema<Spec>;
  shows: 'states' | 'notices';
  /** Whether an alert here reached people, and did not only fire. */
  showsDelivery: boolean;
  /** Undefined where reads may be rationed: such a source is read at the target's own pace. */
  fastestPollSeconds?(context: Context): number | undefined;
  read(spec: Spec, context: Context, sinceMs: number): Promise<{ alerts: FoundAlert[]; skewMs?: number | undefined }>;
  /** For `smith doctor`: why this source, though it can be read, cannot work for the target. */
  warnings?(spec: Spec, context: Context): Promise<string[]>;
}

/** Only infers the type of `spec` from the schema. */
export const alertKind = <Spec>(kind: AlertKind<Spec>): AlertKind<Spec> => kind;

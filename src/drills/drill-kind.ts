// This module defines a kind of drill: its keys in the registry, and how it is planned, sent and ended.
// Each function throws a `SmithError` with the cause and the fix, or `Unreadable` for a server that gives no answer.

import type * as z from 'zod';
import type { DrillTrace } from '../claims/timeline.js';
import type { Target } from '../shared/target.js';

/** One run of a drill. */
export interface Drilling {
  target: Pick<Target, 'id' | 'owner' | 'alert_sla_seconds' | 'alert_source'>;
  /** The folder of relative paths. */
  home: string;
  /** The secret by which a notice is known as this run's. It goes into what is sent, and nowhere else. */
  code: string;
  /** As fresh as the code, and no secret. */
  mark: string;
}

/** Made just before the drill is sent, and kept in the journal. It must not hold the code. */
export interface DrillPlan<Notes = unknown> {
  /** For the record. */
  route?: DrillTrace['route'];
  /** For the kind's own later steps. */
  notes: Notes;
}

export interface DrillKind<Spec, Notes = unknown> {
  schema: z.ZodType<Spec> & { shape: { type: z.ZodLiteral<string> } };
  /** It goes to the routes and sets off no rule, so that only a receipt proves anything. */
  skipsRule: boolean;
  /** Without the code, `match` and a quiet baseline decide, as for a fault. */
  carriesCode(spec: Spec): boolean;
  /** The longest that `send` may take. */
  sendSeconds(spec: Spec): number;
  /** Of events: from the first to the last, by their count and interval alone. */
  spreadSeconds?(spec: Spec): number;
  /** What it touches, by key, for the hard deny. */
  names?(spec: Spec): Record<string, string[]>;
  /** Sends nothing. It refuses a drill that could do harm, or could not arrive. */
  plan(spec: Spec, drilling: Drilling): Promise<DrillPlan<Notes>>;
  /**
   * The inject: at most once, in a process group of its own, which is ended when the run is stopped. What lasts must
   * end by itself after `ttlSeconds`.
   */
  send(spec: Spec, drilling: Drilling, plan: DrillPlan<Notes>, ttlSeconds: number): Promise<void>;
  /** Absent for an event, which is over once it is sent. */
  lasting?: {
    /** How it ends with all of Smith dead, as a phrase. */
    expiry: string;
    isOut(spec: Spec, drilling: Drilling): Promise<boolean>;
    /** The restore. It is safe to repeat, and to call for what was never sent. */
    end(spec: Spec, drilling: Drilling): Promise<void>;
    /** Why the plan no longer holds, so that the drill must end now. */
    hazard(spec: Spec, drilling: Drilling, plan: DrillPlan<Notes>): Promise<string | undefined>;
  };
  /** After the restore: what is seen to have stood in its way. */
  causes?(spec: Spec, drilling: Drilling, plan: DrillPlan<Notes>): Promise<DrillTrace['causes']>;
}

/** This only infers the type of `spec` from the schema. */
export const drillKind = <Spec, Notes>(kind: DrillKind<Spec, Notes>): DrillKind<Spec, Notes> => kind;

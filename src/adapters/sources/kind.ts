// This module says what a kind of source is: a schema and a function that reads. The function throws when it cannot
// tell, which becomes `unknown`. Defaults are applied when reading, so a new one never changes a definition's hash.

import type * as z from 'zod';
import type { Reference, Sample } from '../../domain/readings.js';
import type { SourceSpec, Target } from '../../domain/target.js';
import { Unreadable } from './unreadable.js';

export interface Context {
  target: Target;
  /** The folder of relative paths and commands. */
  home: string;
}

export type KnownSample = Exclude<Sample, { status: 'unknown' }>;

export type KindSchema<Spec = SourceSpec> = z.ZodType<Spec> & { shape: { type: z.ZodLiteral<string> } };

export type ProbeRole = 'probe' | 'service_probe';

export interface ProbeKind<Spec = SourceSpec> {
  schema: KindSchema<Spec>;
  /** Without it, the target's own poll interval, which suits a source with a rate limit or a cost. */
  fastestPollSeconds?: number;
  read(spec: Spec, context: Context, baseline?: Reference): Promise<KnownSample>;
  caveats?(spec: Spec, target: Target, role: ProbeRole): string[];
  /** For `smith doctor`: why this probe, though it can be read, may not show what it should. */
  warnings?(spec: Spec, context: Context): Promise<string[]>;
}

/** Only infers the type of `spec` from the schema. */
export const probeKind = <Spec>(kind: ProbeKind<Spec>): ProbeKind<Spec> => kind;

export const findKind = <Kind extends { schema: KindSchema }>(kinds: Kind[], spec: SourceSpec): Kind | undefined =>
  kinds.find((kind) => kind.schema.shape.type.value === spec.type);

/** A pinned definition can be read by another release than the one that checked it. */
export function unsupported(): never {
  throw new Unreadable('is of a type that this release of Smith does not know');
}

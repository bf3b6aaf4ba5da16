// This module gives the schema of each key of a target that names a source.
import * as z from 'zod';
import type { ProbeSpec, SourceSpec } from '../../domain/target.js';
import { text } from '../config/fields.js';
import { oneOf } from '../config/one-of.js';
import type { KindSchema } from './kind.js';
import { ALERT_SOURCES, DENIAL_CHECKS, MONITORING_PROBES, SERVICE_PROBES } from './kinds.js';
import { SNAPSHOT_SCHEMAS } from './snapshot-source.js';

const schemasOf = (kinds: { schema: KindSchema }[]): KindSchema[] => kinds.map((kind) => kind.schema);

export const snapshotSourceSchema = oneOf<SourceSpec>(SNAPSHOT_SCHEMAS);
export const mustDenySchema = oneOf(schemasOf(DENIAL_CHECKS));
export const alertSourceSchema = oneOf(schemasOf(ALERT_SOURCES));
export const serviceProbeSchema: z.ZodType<ProbeSpec> = z.union([text(), oneOf(schemasOf(SERVICE_PROBES))]);
export const monitoringProbeSchema: z.ZodType<ProbeSpec> = z.union([
  text(),
  oneOf(schemasOf(MONITORING_PROBES), ". A check of Smith's own proves nothing about the monitoring"),
]);

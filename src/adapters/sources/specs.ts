import * as z from 'zod';
import type { ProbeSpec, SourceSpec } from '../../domain/target.js';
import { text } from '../config/fields.js';
import type { KindSchema } from './kind.js';
import { ALERT_SOURCES, DENIAL_CHECKS, MONITORING_PROBES, SERVICE_PROBES } from './kinds.js';
import { SNAPSHOT_SCHEMAS } from './snapshot-source.js';

function withLowerCaseType(value: unknown): unknown {
  const isTyped = typeof value === 'object' && value !== null && 'type' in value;
  return isTyped && typeof value.type === 'string' ? { ...value, type: value.type.trim().toLowerCase() } : value;
}

function oneOf(schemas: KindSchema[], why = ''): z.ZodType<SourceSpec> {
  const types = schemas.map((schema) => schema.shape.type.value).join(', ');
  const union = z.discriminatedUnion('type', schemas as unknown as [z.ZodObject], {
    error: (issue) =>
      `${issue.code === 'invalid_union' ? 'must be' : 'must be a map whose type is'} one of ${types}${why}`,
  });
  return z.preprocess(withLowerCaseType, union) as z.ZodType as z.ZodType<SourceSpec>;
}

const schemasOf = (kinds: { schema: KindSchema }[]): KindSchema[] => kinds.map((kind) => kind.schema);

export const snapshotSourceSchema = oneOf(SNAPSHOT_SCHEMAS);
export const mustDenySchema = oneOf(schemasOf(DENIAL_CHECKS));
export const alertSourceSchema = oneOf(schemasOf(ALERT_SOURCES));
export const serviceProbeSchema: z.ZodType<ProbeSpec> = z.union([text(), oneOf(schemasOf(SERVICE_PROBES))]);
export const monitoringProbeSchema: z.ZodType<ProbeSpec> = z.union([
  text(),
  oneOf(schemasOf(MONITORING_PROBES), ". A check of Smith's own proves nothing about the monitoring"),
]);

// This module turns a file's JSON into a run record, or says why it holds none.

// Reached as `z.core`, it would bring every locale of zod into the bundle.
import { toDotPath } from 'zod/v4/core';
import { isFields } from '../../domain/json.js';
import { baseRecordSchema, runRecordSchema } from '../../domain/record-schema.js';
import type { StoredRecord } from '../../domain/record.js';

/** The record, or a sentence on what is wrong. */
export function recordFrom(value: unknown): StoredRecord | string {
  if (value === undefined) return 'The file is not valid JSON.';
  if (!isFields(value)) return 'The file holds no run record.';
  if (!runRecordSchema.shape.schema_version.safeParse(value.schema_version ?? undefined).success)
    return 'Its schema_version is neither 1 nor 2. A newer Smith may be able to read it.';
  const { data, error } = ('timeline' in value ? runRecordSchema : baseRecordSchema).safeParse(value);
  return data ?? `The field ${toDotPath(error?.issues[0]?.path ?? [])} is missing or has a wrong value.`;
}

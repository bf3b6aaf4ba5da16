// This module names the kinds of run record. It loads no schema, so that workflows can import it.

import type * as z from 'zod';
import type * as schemas from './record-schema.js';

export type { BaselineSample } from './record-schema.js';

export type SignalResult = z.output<typeof schemas.signalSchema>;
export type AlertResult = z.output<typeof schemas.alertResultSchema>;
export type BaseRecord = z.output<typeof schemas.baseRecordSchema>;
export type RunRecord = z.output<typeof schemas.runRecordSchema>;
export type StoredRecord = BaseRecord | RunRecord;
export type Verdict = BaseRecord['verdict'];

export const isDrill = (record: StoredRecord): boolean => 'rules' in record && record.rules.drill !== undefined;

export const hasTimeline = (record: StoredRecord): record is RunRecord => 'timeline' in record;

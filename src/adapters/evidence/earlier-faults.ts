// This module says when a target's earlier faults were live, so that their notices do not block the next run.

import { hasTimeline } from '../../domain/record.js';
import type { Root } from '../root/root.js';
import type { EarlierFault } from '../sources/quiet.js';
import { trustedRecords } from './trust.js';

/** A fault whose end was never confirmed excuses nothing, since its alert may be firing still. */
export function earlierFaults(root: Root, targetId: string): EarlierFault[] {
  return trustedRecords(root, targetId).records.flatMap(({ record }) => {
    if (!hasTimeline(record)) return [];
    const { inject_at, restore } = record.timeline;
    return inject_at !== null && restore?.confirmed ? [{ from: inject_at, to: restore.finished_at }] : [];
  });
}

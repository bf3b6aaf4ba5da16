// This module defines a diagnosis: why an alert was late or never came, and what to change.

import type { Block } from './path.js';
import type { WaitKind } from './waits.js';

export type Cause =
  | 'no_rule'
  | 'unhealthy'
  | 'never_matched'
  | 'labels_differ'
  | 'did_not_hold'
  | 'not_received'
  | 'not_delivered'
  | Block['by']
  | WaitKind;

export interface Diagnosis {
  causes: Cause[];
  /** What happened, and what to do: whole sentences. */
  what: string[];
  fixes: string[];
}

export const because = (cause: Cause, what: string, fix?: string): Diagnosis => ({
  causes: [cause],
  what: [what],
  fixes: fix ? [fix] : [],
});

export const joined = (parts: Diagnosis[]): Diagnosis => ({
  causes: parts.flatMap(({ causes }) => causes),
  what: parts.flatMap(({ what }) => what),
  fixes: parts.flatMap(({ fixes }) => fixes),
});

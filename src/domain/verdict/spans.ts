// This module holds the small questions that the verdict asks of a probe's spans.

import type { Unknown } from '../readings.js';
import type { Span } from '../timeline.js';

/** This many unknown or unreadable answers in a row, and the source counts as lost. */
export const LOST_AFTER_READS = 3;

export const isTurned = (span: Span): boolean => span.status === 'degraded' || span.status === 'down';

export const lostOracle = (spans: Span[]): Unknown | undefined =>
  spans.find((span) => span.reads >= LOST_AFTER_READS && span.unknown)?.unknown;

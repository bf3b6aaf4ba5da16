// This module lists the claims, in the order in which they are judged and shown.

import { alert } from './alert.js';
import type { Claim } from './claim.js';
import { clearing } from './clearing.js';
import { denial } from './denial.js';
import { detection } from './detection.js';
import { drill } from './drill.js';
import { failover } from './failover.js';
import { hold } from './hold.js';
import type { Rules } from './timeline.js';

const LISTED = [hold, drill, detection, alert, clearing, failover, denial] as const;

export const CLAIMS: readonly Claim[] = LISTED;

type Joined<Each> = (Each extends unknown ? (each: Each) => void : never) extends (all: infer All) => void
  ? All
  : never;

/** The schema of each claim's keys. */
export type ClaimKeys = Joined<ReturnType<(typeof LISTED)[number]['keys']>>;

export const claimsIn = (rules: Rules, claims = CLAIMS): Claim[] =>
  claims.filter((claim) => claim.isMade?.(rules) ?? true);

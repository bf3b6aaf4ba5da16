// This module names the gates, and the other steps at which a run can be turned away.

/** In the order in which they are checked. */
export const GATES = [
  'enrolled',
  'owner_signoff',
  'hard_deny',
  'kill_switch',
  'concurrency',
  'business_hours',
  'blackout',
  'staging_pass',
  'probe',
  'cooldown',
  'quarantine',
] as const;

/** The gates, and the other steps that can turn a run away. */
export type GateId =
  | (typeof GATES)[number]
  | 'actions'
  | 'storage'
  | 'announcement'
  | 'approval'
  | 'expired'
  | 'run_id'
  | 'ticket'
  | 'game_day';

// This module defines what a clone's workflow asks of each role.
import type { ScopeEvent } from '../../domain/clones/clone.js';

/** A role's work. Its function is given that role's activities and no others. */
export interface RoleWork {
  /** What it waits for, as the end of a sentence that starts with "Awaiting". */
  awaits(): string;
  /** The first pass of a clone that a person asked for, over what is there already. */
  open(): Promise<void>;
  take(event: ScopeEvent): Promise<void>;
  /** Work to do if no event comes first. */
  next?(): { inMs: number; work: () => Promise<void> } | undefined;
  /** Writes its closing report, when it is torn down. */
  close?(): Promise<void>;
}

// This module answers the activities that only a workflow started by release 0.1.0 asks for.

import type { Stop } from '../claims/timeline.js';

export interface Activities010 {
  attend(this: void, runId: string): Promise<null>;
  watchService(this: void, runId: string): Promise<Stop>;
  settle(this: void, runId: string): Promise<void>;
}

export const activities010: Activities010 = {
  attend: () => Promise.resolve(null),
  // A fault that was live across the upgrade is not watched on. It is restored.
  watchService: () =>
    Promise.resolve({ reason: 'interrupted', detail: 'Smith was upgraded while the fault was live.' }),
  settle: () => Promise.resolve(),
};

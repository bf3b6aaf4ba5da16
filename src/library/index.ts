// This module is what `import('smith')` gives. All of it is promised for good.

export { SmithError } from '../shared/errors.js';
export { openSmith } from './open.js';

export type { RunRecord } from '../evidence/record.js';
export type { DueList, Verification } from '../report/evidence-screens.js';
export type { Coverage } from '../rules/coverage/coverage.js';
export type { ScanResult } from '../rules/scan/result.js';
export type { Status } from '../status/overview.js';
export type { AbortResult } from './abort.js';
export type { DryRunResult, Progress, RunResult, Smith } from './smith.js';

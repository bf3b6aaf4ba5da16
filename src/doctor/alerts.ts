// This module checks a target's alert sources for `smith doctor`, by the very rule that a run applies at its baseline.

import type { AlertSource } from '../adapters/sources/contract.js';
import { alertSourceWarnings } from '../adapters/sources/open-alert-source.js';
import {
  objectionOf,
  openAlertIn,
  readBaselines,
  type Baseline,
  type EarlierFault,
} from '../adapters/sources/quiet.js';
import type { SeenAlert } from '../domain/readings.js';
import type { Target } from '../domain/target.js';
import type { Stop } from '../domain/timeline.js';
import { AT_BASELINE, ok, unreachable, warn, type CheckResult } from './check.js';
import { skewWarnings } from './clock.js';

const NONE_RECOGNISED =
  'It holds notices that match, and Smith knows none of them as an alert. If this is how your alerts look, add the ' +
  "alert's name to match, or set bot_id, query or state_field.";

function noticeWarnings(notices: SeenAlert[]): string[] {
  const isForeign = notices.length > 0 && notices.every(({ state }) => state === 'unrecognised');
  return isForeign ? [NONE_RECOGNISED] : [];
}

/** An objection is worded for a run's record. Of an alert that is open now, less needs saying. */
function inPresent({ reason, detail }: Stop, { source, reading }: Baseline): string | undefined {
  const isOpenNow = reason === 'alert_already_firing' && source.shows === 'states' && reading.status === 'read';
  const open = isOpenNow ? openAlertIn(reading.alerts) : undefined;
  return open ? `A matching alert is ${open.state} now.` : detail;
}

/** The outcomes of each source, in the order of `sources`. */
export async function checkAlertSources(
  sources: AlertSource[],
  { target, home }: { target: Target; home: string },
  earlier: () => EarlierFault[],
): Promise<CheckResult[][]> {
  const faults = sources.some(({ shows }) => shows === 'notices') ? earlier() : [];
  const baselines = await readBaselines(sources);
  const check = async (baseline: Baseline, index: number): Promise<CheckResult[]> => {
    const { source, reading } = baseline;
    if (reading.status === 'unknown') return [unreachable(`The source ${reading.detail}.`)];
    const objection = objectionOf(baseline, baselines, faults);
    const warnings = [
      ...skewWarnings(reading),
      ...(source.shows === 'notices' ? noticeWarnings(reading.alerts) : []),
      ...(await alertSourceWarnings(target, index, home)),
    ];
    const now = objection ? warn(`${inPresent(objection, baseline)} ${AT_BASELINE}`) : ok('No matching alert is open.');
    return [now, ...warnings.map(warn)];
  };
  return Promise.all(baselines.map(check));
}

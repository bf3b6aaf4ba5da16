// This module writes the words of a finding: what a run showed, why it matters and what to do.

import { ALERT_MISSES, diagnosisOf, pathOf } from '../alert-path/trials.js';
import { pathNotes } from '../alert-path/waterfall.js';
import { dayOf } from '../day.js';
import type { RunRecord } from '../record.js';
import { verdictText } from '../summary.js';
import type { RoutingSlug, Severity } from '../verdict/issues.js';
import { judge } from '../verdict/judge.js';
import { adviceOn } from './advice.js';

/** Every text is plain. Whoever writes it somewhere escapes it. */
export interface Finding {
  id: string;
  timestamp: string;
  severity: Severity;
  target: string;
  owner: string;
  /** The record's path from the root, and what the record shows. */
  evidence: { url: string; note: string };
  suggested_next: RoutingSlug[];
  what: { summary: string; observations: string[]; hypothesis: string };
  why: string[];
  actions: string[];
}

/** What is read back from a finding's file, which people edit. */
export interface FiledFinding {
  id: string;
  /** From the root. */
  path: string;
  timestamp: string;
  severity: string;
  target: string;
  owner: string;
  /** In lower case. */
  status: string;
}

export const findingId = (target: string, timestampIso: string, hex6: string): string =>
  `${dayOf(timestampIso)}-smith-resilience-${target}-${hex6}`;

/** Null when the run raises none. */
export function findingOf(record: RunRecord, recordPath: string): Finding | null {
  const { issues, severity, suggested_next } = judge(record.timeline, record.rules);
  if (severity === null || record.finding_id === null) return null;

  // A fault that may still be live comes before anything that it showed.
  const urgentFirst = [...issues].sort(
    (a, b) => Number(b.kind === 'restore_unconfirmed') - Number(a.kind === 'restore_unconfirmed'),
  );
  const [path, diagnosis] = [pathOf(record), diagnosisOf(record)];
  const advice = urgentFirst.flatMap(({ kind, severity }) => {
    const general = severity && adviceOn(kind, record);
    if (!general) return [];
    // Where the alert's path shows the cause, its fix takes the place of the guesses.
    return diagnosis && ALERT_MISSES.includes(kind) ? { ...general, actions: diagnosis.fixes } : general;
  });
  const outcome = verdictText(record);
  const control = record.rules.attested_control;
  return {
    id: record.finding_id,
    timestamp: record.timestamp,
    severity,
    target: record.target,
    owner: record.owner,
    evidence: { url: recordPath, note: `Run ${record.run_id}: ${outcome}` },
    suggested_next,
    what: {
      summary: `Smith injected ${record.inject_action} into ${record.target} (${record.system}, ${record.env}). The verdict is ${outcome}.`,
      observations: [
        ...urgentFirst.map((found) => found.sentence),
        ...(diagnosis?.what ?? []),
        ...(path ? pathNotes(path) : []),
      ],
      hypothesis: record.hypothesis,
    },
    why: [
      ...new Set(advice.map(({ why }) => why)),
      ...(control ? [`This target backs the attested control ${control}, so that attestation is now in doubt.`] : []),
    ],
    actions: [
      ...new Set(advice.flatMap(({ actions }) => actions)),
      `When ${record.owner} has made the change, prove it with "smith run ${record.target}" and close this finding.`,
    ],
  };
}

// This module writes the words of a finding: what a run showed, why it matters, and what to do next.

import type { RoutingSlug, Severity } from '../claims/claim.js';
import { wordedFor } from '../claims/drill.js';
import { judge } from '../claims/judge.js';
import { verdictText } from '../claims/summary.js';
import { anomaliesOf } from '../clones/role-checks.js';
import { pathsOf } from '../evidence/alert-path-schema.js';
import type { RunRecord } from '../evidence/record.js';
import { diagnosisOf } from '../rules/path/diagnosis.js';
import { pathNotes } from '../rules/path/waterfall.js';
import { controlsOf } from '../shared/target.js';
import { dayOf } from '../shared/text.js';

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

/** A run with an anomaly may call an investigator, whose proposal refuses the next run. */
function proofStep(record: RunRecord): string {
  const { owner, target } = record;
  const release =
    anomaliesOf(record).length > 0
      ? `end any quarantine that an investigator has proposed with "smith quarantine release ${target}". Then `
      : '';
  return `When ${owner} has made the change, ${release}prove it with "smith run ${target}" and close this finding.`;
}

/** Null when the run raises none. */
export function findingOf(record: RunRecord, recordPath: string): Finding | null {
  const { issues, severity, suggested_next } = judge(record.timeline, record.rules);
  if (severity === null || record.finding_id === null) return null;

  // A fault that may still be live comes before anything that it showed.
  const urgentFirst = [...issues].sort(
    (a, b) => Number(b.kind === 'restore_unconfirmed') - Number(a.kind === 'restore_unconfirmed'),
  );
  const diagnosis = diagnosisOf(record);
  const advice = urgentFirst.flatMap(({ kind, severity, advice }) => {
    const general = severity && advice?.(record);
    if (!general) return [];
    // Where the alert's path shows the cause, its fix takes the place of the guesses.
    return diagnosis?.rows.includes(kind) ? { ...general, actions: diagnosis.fixes } : general;
  });
  const outcome = verdictText(record);
  const controls = controlsOf(record.rules);
  return {
    id: record.finding_id,
    timestamp: record.timestamp,
    severity,
    target: record.target,
    owner: record.owner,
    evidence: { url: recordPath, note: `Run ${record.run_id}: ${outcome}` },
    suggested_next,
    what: {
      summary: `Smith ${record.drill ? `sent the ${record.drill} drill` : `injected ${record.inject_action} into`} ${record.target} (${record.system}, ${record.env}). The verdict is ${outcome}.`,
      observations: [
        ...urgentFirst.map((found) => found.sentence),
        ...(diagnosis?.what ?? []),
        ...new Set(
          pathsOf(record)
            .flatMap(pathNotes)
            .map((note) => wordedFor(record.rules, note)),
        ),
      ],
      hypothesis: record.hypothesis,
    },
    why: [
      ...new Set(advice.map(({ why }) => wordedFor(record.rules, why))),
      ...controls.map(
        (control) => `This target backs the attested control ${control}, so that attestation is now in doubt.`,
      ),
    ],
    actions: [...new Set(advice.flatMap(({ actions }) => actions)), proofStep(record)],
  };
}

// Other tools route findings by the slugs of `suggested_next`, so those are fixed, and people are shown words beside
// them.
export const FOLLOW_UPS: Record<RoutingSlug, string> = {
  niobe: 'security architecture',
  switch: 'network security',
  neo: 'red team',
  keymaker: 'compliance',
  'john-wick': 'incident response',
};

export const describeFollowUps = (slugs: RoutingSlug[]): string =>
  slugs.map((slug) => `${FOLLOW_UPS[slug]} (${slug})`).join(', ');

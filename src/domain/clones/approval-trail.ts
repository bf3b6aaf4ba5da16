// This module holds an auditor's checks that the audit log agrees with a run's approval or refusal.
import type { AuditLine } from '../audit.js';
import type { RunRecord } from '../record.js';

const linesOf = (lines: AuditLine[], runId: string | null, event: string): AuditLine[] =>
  lines.filter((line) => line.event === event && line.run_id === runId);

/** One sentence for each way in which the audit log does not bear out that this run was allowed to inject. */
export function approvalDoubts(record: RunRecord, lines: AuditLine[]): string[] {
  const { run_id, blast_radius, approved_by, timeline } = record;
  const [inject, ...repeats] = linesOf(lines, run_id, 'inject');
  const doubts = repeats.length > 0 ? ['The audit log shows more than one inject for this run.'] : [];
  if (timeline.inject_at === null || blast_radius === 'trivial') return doubts;

  const [approval] = linesOf(lines, run_id, 'approval');
  if (!approval) return [...doubts, `Its blast radius is ${blast_radius}, and the audit log holds no approval.`];
  if (inject && lines.indexOf(inject) < lines.indexOf(approval)) doubts.push('It injected before it was approved.');
  if (approved_by !== null && approval.by !== approved_by) {
    doubts.push('The record and the audit log name different approvers.');
  }
  return doubts;
}

/** A refused run leaves an audit line, and nothing else. */
export function refusalDoubts(target: string, runId: string | null, lines: AuditLine[]): string[] {
  const refusals = [...linesOf(lines, runId, 'refusal'), ...linesOf(lines, null, 'refusal')];
  return [
    ...(refusals.some((line) => line.target === target) ? [] : ['The audit log holds no line for this refusal.']),
    ...(linesOf(lines, runId, 'inject').length > 0 ? ['The run was refused, and yet it injected.'] : []),
  ];
}

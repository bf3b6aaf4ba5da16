// This module finds the runs whose fault may still be live: those whose recovery is not confirmed, and those that
// injected and left no record. It goes by committed files alone, so that a clone with no `.local/` refuses to run as
// well. Even a damaged record counts: doubt must not open the gate.

import { statSync } from 'node:fs';
import { isUnrecovered } from '../journal/state.js';
import { openRuns } from '../journal/store.js';
import { withoutWindowsMarks, parseJson } from '../platform/digest.js';
import { changeStamp, orNothing, readHead } from '../platform/files.js';
import type { Root } from '../platform/root.js';
import { isFields } from '../shared/json.js';
import type { AuditLine } from './audit-lines.js';
import { linesWith } from './audit-log.js';
import { MAX_RECORD_BYTES, recordNames, targetNamedBy } from './records.js';

export interface UnrecoveredRecord {
  /** The file's name stands in where the record has no id. */
  run_id: string;
  target: string;
}

/** Every run passes through here, so only the few files and lines with this text are parsed. */
const UNCONFIRMED = /"restore_confirmed"\s*:\s*false/;
const OF_RECOVERY = new RegExp(`${UNCONFIRMED.source}|"recovery"`, 'g');

/** The stamps of the files that this process has read and found without that text. No other process has a say in it. */
const cleared = new Map<string, string>();

export function unconfirmedIn(root: Root, name: string): UnrecoveredRecord[] {
  const file = `${root.runs}/${name}`;
  const stamp = changeStamp(file);
  if (cleared.get(file) === stamp) return [];
  const stats = statSync(file, { throwIfNoEntry: false });
  const text = stats?.isFile() ? readHead(file, Math.min(stats.size, MAX_RECORD_BYTES)) : '';
  if (!UNCONFIRMED.test(text)) {
    if (text !== '') cleared.set(file, stamp);
    return [];
  }
  const value = parseJson(withoutWindowsMarks(text));
  const { run_id, target } = isFields(value) ? value : {};
  return [
    {
      run_id: typeof run_id === 'string' ? run_id : name,
      target: typeof target === 'string' ? target : (targetNamedBy(name) ?? 'unknown'),
    },
  ];
}

/**
 * The runs that were recorded with `restore_confirmed: false`, and for which no audit line confirms a recovery. A screen
 * may narrow the files to `names`, and a gate may not.
 */
export function unrecoveredRecords(root: Root, names = recordNames(root)): UnrecoveredRecord[] {
  const inFiles = names.flatMap((name) => unconfirmedIn(root, name));
  // A log that cannot be read confirms no recovery.
  const lines =
    inFiles.length > 0 ? (orNothing(() => linesWith(root, OF_RECOVERY)) ?? []) : linesWith(root, OF_RECOVERY);
  // A record's line says so too, which holds when the record itself is edited or deleted.
  const inLog = lines
    .filter(({ event, restore_confirmed }) => event === 'record' && restore_confirmed === false)
    .map(({ run_id, target }) => ({ run_id: String(run_id), target: String(target) }));
  const runs = new Map([...inFiles, ...inLog].map((run) => [run.run_id, run]));
  for (const { event, confirmed, run_id } of lines) {
    if (event === 'recovery' && confirmed === true) runs.delete(String(run_id));
  }
  return [...runs.values()];
}

export function listUnrecovered(root: Root, names?: string[]): UnrecoveredRecord[] {
  const inJournals = openRuns(root)
    .filter(({ state }) => state.closed && isUnrecovered(state))
    .map(({ id, state }) => ({ run_id: id, target: state.pinned.target.id }));
  const ids = inJournals.map(({ run_id }) => run_id);
  return [...inJournals, ...unrecoveredRecords(root, names).filter(({ run_id }) => !ids.includes(run_id))];
}

export interface UnrecordedRun {
  run_id: string;
  target: string;
  injected_at: string;
}

/** A run that is stopped between its inject line and its action may still end as a refusal. */
const ENDINGS = ['record', 'refusal'];

/** The runs whose inject the log holds, and not their end. */
export function unrecordedRuns(lines: AuditLine[], inFlight: string | undefined): UnrecordedRun[] {
  const ended = new Set(lines.filter(({ event }) => ENDINGS.includes(event)).map(({ run_id }) => run_id));
  return lines
    .filter(({ event, run_id }) => event === 'inject' && run_id !== inFlight && !ended.has(run_id))
    .map(({ run_id, target, at }) => ({ run_id: String(run_id), target: String(target), injected_at: at }));
}

// This module finds the runs whose fault may still be live, from committed files alone, so that a clone with no
// `.local/` refuses to run as well. A record counts here even if it is damaged: doubt must not open the gate.

import { statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isFields } from '../../domain/json.js';
import { withoutWindowsMarks, parseJson } from '../files/digest.js';
import { listFolder, readHead, readText } from '../files/files.js';
import type { Root } from '../root/root.js';
import { readAudit } from './audit-log.js';
import { MAX_RECORD_BYTES, targetNamedBy } from './records.js';

export interface UnrecoveredRecord {
  /** The file's name stands in where the record has no id. */
  run_id: string;
  target: string;
}

/** Every run passes through here, so only the few files with this text are parsed. */
const UNCONFIRMED = /"restore_confirmed"\s*:\s*false/;

function unconfirmedIn(file: string): UnrecoveredRecord[] {
  const stats = statSync(file, { throwIfNoEntry: false });
  const text = stats?.isFile() ? readHead(file, Math.min(stats.size, MAX_RECORD_BYTES)) : '';
  if (!UNCONFIRMED.test(text)) return [];
  const value = parseJson(withoutWindowsMarks(text));
  const { run_id, target } = isFields(value) ? value : {};
  return [
    {
      run_id: typeof run_id === 'string' ? run_id : basename(file),
      target: typeof target === 'string' ? target : (targetNamedBy(basename(file)) ?? 'unknown'),
    },
  ];
}

/** The runs that were recorded with `restore_confirmed: false`, and for which no audit line confirms a recovery. */
export function unrecoveredRecords(root: Root): UnrecoveredRecord[] {
  const names = listFolder(root.runs).filter((name) => name.endsWith('.json'));
  const inFiles = names.flatMap((name) => unconfirmedIn(join(root.runs, name)));
  if (inFiles.length === 0 && !UNCONFIRMED.test(readText(root.audit) ?? '')) return [];

  const { lines } = readAudit(root);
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

// This module says what the audit log holds, and turns events into lines and the log's text back into them. A line ends
// with its own hash, which covers the rest of its text, and so the hashes of the lines that it follows.

import { withoutWindowsMarks, parseJson, sha256 } from '../platform/digest.js';
import type { GateId } from '../run/run-request.js';
import type { Row } from './audit-graph.js';
import type { Verdict } from './record.js';

type Json = string | number | boolean | null | undefined | Json[] | { [field: string]: Json };

type CloneEventName =
  | 'clone_spawned'
  | 'clone_refused'
  | 'clone_teardown'
  | 'clone_report'
  | 'concern'
  | 'anomaly'
  | 'cap_requested'
  | 'cap_changed'
  | 'cap_declined'
  | 'quarantine_proposed'
  | 'quarantine_approved'
  | 'quarantine_rejected'
  | 'quarantine_released';

/** What is written to the audit log. The log adds the time and the chain. */
export type AuditEvent =
  | { event: 'refusal'; target: string; run_id: string | null; gate: GateId; reason: string; by: string }
  /** A line about a whole game day has the day's id as its `run_id`, and no `target`. */
  | {
      event: 'approval' | 'approval_refused' | 'decline';
      target: string | null;
      run_id: string;
      by: string;
      reason: string | null;
      game_day?: string;
    }
  /** Each of `definitions` is a target's id and its hash. */
  | { event: 'game_day'; run_id: string; by: string; definitions: string[] }
  | { event: 'inject'; target: string; run_id: string; action: string }
  /** `path` is from the root. `sha256` is of the file as it was written, and `content_sha256` of what it says. */
  | {
      event: 'record';
      target: string;
      run_id: string;
      verdict: Verdict;
      restore_confirmed?: boolean | null;
      path: string;
      sha256: string;
      content_sha256?: string;
    }
  /** `mended` is a person's word that they undid the fault, with their `reason`. */
  | {
      event: 'recovery';
      target: string;
      run_id: string;
      confirmed: boolean;
      by: string;
      mended?: true;
      reason?: string;
    }
  /** `since` is the time in the file, which tells one engagement from another in every clone. */
  | { event: 'kill_switch_engaged' | 'kill_switch_lifted'; by: string; reason: string; since?: string }
  | { event: 'merge'; by: string; reason?: string }
  /** A person accepts that the lines with the hashes in `missing` are gone. */
  | { event: 'join'; by: string; reason: string; missing: string[] }
  | { event: CloneEventName; [field: string]: Json };

/** A line of the log as it is read. A later version may write events and fields that this one does not know. */
export interface AuditLine {
  /** In ISO 8601. */
  at: string;
  event: string;
  /** The hash of the line that was last when this one was written; null on a first line. */
  prev: string | null;
  /** The hashes of the other lines that nothing followed yet, as after a merge. */
  also_prev?: string[];
  hash: string;
  [field: string]: unknown;
}

/** A file, or a line of one, that cannot be taken as evidence. */
export interface Damage {
  /** From the root. */
  path: string;
  line?: number;
  problem: string;
}

export const placeOfDamage = ({ path, line }: Damage): string => (line === undefined ? path : `${path}:${line}`);

/** What the name of a damaged record still says. */
export function damagedRecordOf({ path }: Damage): { day: string; id: string }[] {
  const [, day, id] = /\/([\d-]{10})-([^./]+)[.\d]*\.json$/.exec(path) ?? [];
  return day && id ? [{ day, id }] : [];
}

const SEAL = /,"hash":"([0-9a-f]{64})"\}$/;

/** The text that ends the line with this hash, and that no other line holds. */
export const sealOf = (hash: string): string => `,"hash":"${hash}"}`;

/** Text after the last line end that is no JSON value is a write that a crash cut short. */
export const isTorn = (tail: string): boolean => parseJson(withoutWindowsMarks(tail)) === undefined;

export function sealed(
  event: AuditEvent,
  key: string | undefined,
  [prev, ...others]: string[],
): { line: string; hash: string } {
  const { at, key: _key, prev: _prev, also_prev, hash: _hash, ...fields } = event as Record<string, unknown>;
  const links = { prev: prev ?? null, also_prev: others.length > 0 ? others : undefined };
  const body = JSON.stringify({ at: new Date().toISOString(), ...fields, key, ...links });
  const hash = sha256(body);
  return { line: `${body.slice(0, -1)}${sealOf(hash)}\n`, hash };
}

export function rowOf(text: string, number: number): Row {
  const seal = SEAL.exec(text.slice(-80));
  if (!seal) return { text, number };
  const intact = sha256(`${text.slice(0, -seal[0].length)}}`) === seal[1];
  const line = intact ? (parseJson(text) as Partial<AuditLine> | undefined) : undefined;
  const whole = typeof line?.event === 'string' && typeof line.at === 'string' && !Number.isNaN(Date.parse(line.at));
  return { text, number, hash: seal[1], line: whole ? (line as AuditLine) : undefined };
}

export function rowsOf(log: string): Row[] {
  const texts = withoutWindowsMarks(log).split('\n');
  if (isTorn(texts.at(-1) ?? '')) texts.pop();
  // A merge can leave one side's byte-order mark in the middle of the file.
  return texts.flatMap((text, index) => (text.trim() === '' ? [] : rowOf(withoutWindowsMarks(text), index + 1)));
}

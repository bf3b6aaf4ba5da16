// This module reads the audit log as a graph, in which each line names the lines that it follows by their hashes.
// Two branches of a repository make two branches of the graph, so merging them rewrites no line and changes no hash.

import { dayOf, minuteOf } from '../shared/text.js';
import type { AuditLine, Damage } from './audit-lines.js';

/** One line of the file, sound or not. */
export interface Row {
  text: string;
  /** Counted from 1. */
  number: number;
  /** The hash that it ends with, true or not. */
  hash?: string;
  /** Present if it matches that hash. */
  line?: AuditLine;
}

/** A break in the chain that a person has accepted. */
export interface Join {
  at: string;
  by: string;
  reason: string;
  /** The lines that are gone were written before this time. */
  missing_before: string;
}

export const joinWords = ({ at, by, reason, missing_before }: Join): string =>
  `Audit lines from before ${minuteOf(missing_before)} are missing. ${by} joined the chain on ${dayOf(at)}, saying: "${reason}"`;

const hashesIn = (list: unknown): string[] =>
  Array.isArray(list) ? list.filter((hash): hash is string => typeof hash === 'string') : [];

const parentsOf = ({ prev, also_prev }: AuditLine): string[] => [...hashesIn([prev]), ...hashesIn(also_prev)];

export const soundLines = (rows: Row[]): AuditLine[] => rows.flatMap(({ line }) => line ?? []);

export const hashesOf = (rows: { hash?: string }[]): Set<string> => new Set(rows.flatMap(({ hash }) => hash ?? []));

export const isConflictMarker = ({ text }: Row): boolean => /^([<=>|])\1{6,}(\s|$)/.test(text);

/** The hashes of the lines that nothing follows, the last in the file first. */
export function headsOf(rows: Row[]): string[] {
  const followed = new Set(soundLines(rows).flatMap(parentsOf));
  return [...hashesOf(rows)].filter((hash) => !followed.has(hash)).reverse();
}

/** These hashes, and those of every line that they follow, whether or not `lines` holds it. */
export function ancestry(lines: AuditLine[], hashes: string[]): Set<string> {
  const byHash = new Map(lines.map((line) => [line.hash, line]));
  const found = new Set(hashes);
  for (const hash of found) {
    const line = byHash.get(hash);
    for (const parent of line ? parentsOf(line) : []) found.add(parent);
  }
  return found;
}

/** The lines that say the kill switch was engaged, and that no lifting follows. One on another branch does not count. */
export function openEngagements(lines: AuditLine[]): AuditLine[] {
  const liftings = lines.filter(({ event }) => event === 'kill_switch_lifted').map(({ hash }) => hash);
  const lifted = ancestry(lines, liftings);
  return lines.filter(({ event, hash }) => event === 'kill_switch_engaged' && !lifted.has(hash));
}

export const acceptedAsMissing = (lines: AuditLine[]): Set<string> =>
  new Set(lines.filter(({ event }) => event === 'join').flatMap(({ missing }) => hashesIn(missing)));

/** The hashes that a line follows and that no row has. */
export function missingParents(rows: Row[]): string[] {
  const present = hashesOf(rows);
  return [...new Set(soundLines(rows).flatMap(parentsOf))].filter((hash) => !present.has(hash));
}

/** The joins whose lines are still missing. */
export function joinsIn(rows: Row[]): Join[] {
  const lines = soundLines(rows);
  return lines.flatMap((join) => {
    if (join.event !== 'join') return [];
    const present = hashesOf(rows);
    const gone = hashesIn(join.missing).filter((hash) => !present.has(hash));
    if (gone.length === 0) return [];
    const times = gone.map((hash) => (lines.find((line) => parentsOf(line).includes(hash)) ?? join).at);
    const missing_before = times.reduce((latest, at) => (at > latest ? at : latest));
    return [{ at: join.at, by: String(join.by), reason: String(join.reason), missing_before }];
  });
}

/** Moves as few rows as it can, so that each comes after those that it follows. */
export function parentsFirst(rows: Row[]): Row[] {
  const byHash = new Map(rows.map((row) => [row.hash, row]));
  const [entered, placed] = [new Set<Row>(), new Set<Row>()];
  for (const stack = rows.toReversed(); stack.length > 0;) {
    const row = stack.pop() as Row;
    if (entered.has(row)) {
      placed.add(row);
      continue;
    }
    entered.add(row);
    const parents = (row.line ? parentsOf(row.line) : []).flatMap((hash) => byHash.get(hash) ?? []);
    stack.push(row, ...parents.filter((parent) => !entered.has(parent)));
  }
  return [...placed];
}

/** What is wrong with the rows of the file at `path`. */
export function damageIn(rows: Row[], path: string): Damage[] {
  const present = hashesOf(rows);
  const accepted = acceptedAsMissing(soundLines(rows));
  const firstMarker = rows.find(isConflictMarker);
  const seen = new Set<string | undefined>();
  const isBroken = (parent: string, before: Row | undefined): boolean => {
    if (present.has(parent)) return !seen.has(parent);
    // A row too damaged to name its hash may be the parent, and has been blamed already.
    const mayBeBefore = before !== undefined && before.hash === undefined && !isConflictMarker(before);
    return !accepted.has(parent) && !mayBeBefore;
  };
  const problemOf = (row: Row, before: Row | undefined): string | undefined => {
    if (row === firstMarker) return 'A conflict in git is not resolved. Run "smith merge".';
    if (isConflictMarker(row)) return undefined;
    if (!row.line) return row.hash ? 'The line was edited: it does not match its hash.' : 'The line is no audit line.';
    if (seen.has(row.hash)) return 'The line is there twice. "smith merge" keeps one.';
    if (!parentsOf(row.line).some((parent) => isBroken(parent, before))) return undefined;
    return 'The chain breaks here: lines before this one were removed or moved. "smith merge" looks for them in git.';
  };
  return rows.flatMap((row, index) => {
    const problem = problemOf(row, rows[index - 1]);
    seen.add(row.hash);
    return problem ? [{ path, line: row.number, problem }] : [];
  });
}

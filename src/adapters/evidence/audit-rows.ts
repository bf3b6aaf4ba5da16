// This module turns an event into a line of the audit log, and the log's text back into rows.
// A line ends with its own hash, which covers the rest of its text, and so the hashes of the lines that it follows.

import type { AuditEvent, AuditLine } from '../../domain/audit.js';
import type { Row } from '../../domain/evidence/audit-graph.js';
import { withoutWindowsMarks, parseJson, sha256 } from '../files/digest.js';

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

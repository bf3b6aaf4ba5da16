// This module reads the times that sources send. A time that could mean two instants is refused, because a sample or
// an alert that is misdated by hours could count as evidence.
import { instantOf, readDate } from '../../domain/dates.js';
import { Unreadable } from './unreadable.js';

/** As seconds this is the year 5138 and as milliseconds 1973, so no real time can be taken for the other unit. */
const MILLISECONDS_FROM = 1e11;

function fromEpoch(value: number): number {
  const ms = Math.round(value < MILLISECONDS_FROM ? value * 1000 : value);
  return ms >= MILLISECONDS_FROM && ms < MILLISECONDS_FROM * 100 ? ms : NaN;
}

function fromText(text: string, key: string): number {
  const date = readDate(text);
  if (typeof date === 'string' || date.dateOnly) return NaN;
  if (date.offsetMinutes !== null) return instantOf(date);
  throw new Unreadable(`gave a time with no offset in ${key}; end it with Z or one such as +01:00`);
}

/** Epoch milliseconds from a date with its time and offset, or from epoch seconds or milliseconds. Null if absent. */
export function timeFrom(value: unknown, key: string): number | null {
  if (value === undefined || value === null || value === '') return null;
  const written = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
  const ms = /^\d+(\.\d+)?$/.test(written) ? fromEpoch(Number(written)) : fromText(written, key);
  if (!Number.isNaN(ms)) return ms;
  throw new Unreadable(`gave a time in ${key} that is neither ISO 8601 nor epoch seconds or milliseconds`);
}

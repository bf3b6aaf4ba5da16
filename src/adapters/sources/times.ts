import { Unreadable } from './unreadable.js';

const ISO = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$/i;

/** As seconds this is the year 5138 and as milliseconds 1973, so no real time can be taken for the other unit. */
const MILLISECONDS_FROM = 1e11;

function fromEpoch(value: number): number {
  const ms = Math.round(value < MILLISECONDS_FROM ? value * 1000 : value);
  return ms >= MILLISECONDS_FROM && ms < MILLISECONDS_FROM * 100 ? ms : NaN;
}

function fromIso(value: string, key: string): number {
  const [, date = '', time = '', zone] = ISO.exec(value) ?? [];
  if (date && !zone) throw new Unreadable(`gave a time with no offset in ${key}; end it with Z or one such as +01:00`);
  // Date.parse would take 30 February for 2 March.
  if (!zone || new Date(date).getUTCDate() !== Number(date.slice(8))) return NaN;
  const offset = /^[+-]/.test(zone) ? `${zone.slice(0, 3)}:${zone.slice(3).replace(':', '') || '00'}` : 'Z';
  return Date.parse(`${date}T${time.replace(',', '.')}${offset}`);
}

/** Epoch ms from ISO 8601 or epoch seconds or milliseconds; null if absent. Nothing ambiguous is guessed. */
export function timeFrom(value: unknown, key: string): number | null {
  if (value === undefined || value === null || value === '') return null;
  const written = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
  const ms = /^\d+(\.\d+)?$/.test(written) ? fromEpoch(Number(written)) : fromIso(written, key);
  if (!Number.isNaN(ms)) return ms;
  throw new Unreadable(`gave a time in ${key} that is neither ISO 8601 nor epoch seconds or milliseconds`);
}

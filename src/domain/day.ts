// This module prints the day and the minute of a timestamp. Evidence is dated in UTC, so that it reads the same
// wherever it is opened.

export const dayOf = (timestamp: string): string => new Date(timestamp).toISOString().slice(0, 10);

export const minuteOf = (timestamp: string): string =>
  `${new Date(timestamp).toISOString().slice(0, 16).replace('T', ' ')} UTC`;

export const DAY_MS = 86_400_000;

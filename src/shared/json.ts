// This module names the type of outside data that has been parsed and not yet checked.

/** A JSON object or YAML map whose values are not checked yet. */
export type Fields = Record<string, unknown>;

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

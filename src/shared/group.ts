// This module groups a list by a key.

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key))?.push(item);
  }
  return groups;
}

const STRING = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + '`[^`]*`';
const MATCHERS = String.raw`\{(?:${STRING}|[^}"'\x60])*\}`;

const TOKEN = new RegExp(
  [
    String.raw`#.*|${STRING}|\[[^\]]*\]`, // a comment, a string, a range
    String.raw`(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)`, // a list of labels
    String.raw`[\d.][\w.]*`, // a number
    String.raw`(?<shifted>@|offset\b)`,
    String.raw`(?:and|or|unless|bool|atan2|group_left|group_right|inf|nan)(?![\w:])`,
    String.raw`[a-z_]\w*(?=\s*\(|\s+(?:by|without)\b)`, // a function or an aggregation
    String.raw`(?<selector>[a-z_:][\w:]*(?:\s*${MATCHERS})?|${MATCHERS})`,
  ].join('|'),
  'gi',
);

/** The series selectors in a query, whose samples date its result. None if it reads another time than the present. */
export function selectorsIn(query: string): string[] {
  const tokens = [...query.matchAll(TOKEN)].map((token) => token.groups ?? {});
  if (tokens.some((token) => token.shifted)) return [];
  return [...new Set(tokens.flatMap((token) => token.selector ?? []))];
}

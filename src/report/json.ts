// This module writes the report as JSON.
import type { Report } from './model.js';

/** The report as one JSON value, a target at a time, since the targets hold every record. */
export function* reportJson({ targets, ...rest }: Report): Generator<string> {
  yield JSON.stringify(rest, null, 2).replace(/\n\}$/, ',\n  "targets": [');
  for (const [index, target] of targets.entries()) {
    yield `${index === 0 ? '' : ','}\n${JSON.stringify(target, null, 2)}`.replaceAll('\n', '\n    ');
  }
  yield '\n  ]\n}\n';
}

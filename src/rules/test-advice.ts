// This module says how a rule could be tested: which built-in fault moves its metrics, and whether a run would be long.

import { FAULT_KINDS } from '../faults/fault-kinds.js';
import { plural } from '../shared/text.js';
import { selectorsIn } from '../sources/prometheus/promql.js';

const LONG_SECONDS = 900;

export interface TestAdvice {
  /** Null unless exactly one fault fits. Each of `set` is a key with a word that stands for its value. */
  fault: { type: string; set: string[] } | null;
  /** A sentence, if the rule's `for` is long. */
  long_run: string | null;
}

export function testAdvice({ expression, forSeconds }: { expression: string; forSeconds: number }): TestAdvice {
  // No fault that moves a metric makes it vanish.
  const selectors = /\babsent(_over_time)?\s*\(/.test(expression) ? [] : selectorsIn(expression);
  const [fault = null, ...others] = FAULT_KINDS.flatMap(({ schema, moves = [] }) =>
    moves
      .filter(({ selector }) => selectors.some((text) => selector.test(text)))
      .map(({ set }) => ({ type: schema.shape.type.value, set })),
  );
  return {
    fault: others.length === 0 ? fault : null,
    long_run:
      forSeconds < LONG_SECONDS
        ? null
        : `Its "for" keeps the fault on for at least ${plural(Math.floor(forSeconds / 60), 'minute')}.`,
  };
}

/** As `smith enroll` takes it. */
export const faultFlags = ({ fault }: TestAdvice): string =>
  [`--fault ${fault?.type ?? 'KIND'}`, ...(fault?.set ?? []).map((pair) => `--set ${pair}`)].join(' ');

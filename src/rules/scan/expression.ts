// This module turns a rule's PromQL into a plain tree, in which a selector leads on to the recording rules that it reads.

import type { SyntaxNode } from '@lezer/common';
import type { Matcher } from '../../sources/alertmanager/route-matchers.js';
import { parsePromql, syntaxErrorIn, within } from '../../sources/prometheus/promql.js';
import { type Rule, secondsIn } from '../engines/engine.js';

interface Written {
  text: string;
  /** The rule in whose expression it stands. */
  rule: Rule;
}

export interface Selector extends Written {
  kind: 'selector';
  /** Undefined if it selects by a pattern, or by labels alone. */
  metric: string | undefined;
  matchers: Matcher[];
  rangeSeconds: number | undefined;
  /** Its `offset` and `@`, as written. */
  shift: string;
  /** The function that it is given to. */
  caller: string | undefined;
  /** The recording rules that could write its series. */
  recorders: Rule[];
}

export interface Call extends Written {
  kind: 'call';
  name: string;
  args: Part[];
}

/** `by` or `on` if `isKept`, and otherwise `without` or `ignoring`. */
export interface Grouping {
  isKept: boolean;
  labels: string[];
}

export interface Aggregate extends Written {
  kind: 'aggregate';
  name: string;
  args: Part[];
  grouping: Grouping;
}

export interface Binary extends Written {
  kind: 'binary';
  operator: string;
  args: [left: Part, right: Part];
  isBool: boolean;
  grouping: Grouping;
  /** The side that has many series for one of the other, and the labels that it takes from that one. */
  many?: { side: 0 | 1; taken: string[] };
}

export type Part =
  | Selector
  | Call
  | Aggregate
  | Binary
  | (Written & { kind: 'number'; value: number })
  | (Written & { kind: 'string'; value: string })
  | (Written & { kind: 'subquery'; args: [Part] });

export const COMPARISONS = ['==', '!=', '>', '>=', '<', '<='];

export const argsOf = (part: Part): Part[] => ('args' in part ? part.args : []);
export const isAbsence = (part: Part): part is Call & { name: `absent${string}` } =>
  part.kind === 'call' && part.name.startsWith('absent');
/** Whether it drops the series that fail its test. */
export const isFilter = (part: Part): part is Binary & { isBool: false } =>
  part.kind === 'binary' && COMPARISONS.includes(part.operator) && !part.isBool;

export function isVector(part: Part): boolean {
  if (part.kind === 'binary') return part.args.some(isVector);
  if (part.kind === 'call') return !['scalar', 'time', 'pi'].includes(part.name);
  return part.kind !== 'number' && part.kind !== 'string';
}

/** The part and all that is written inside it. */
export const partsIn = (part: Part): Part[] => [part, ...argsOf(part).flatMap(partsIn)];
export const selectorsIn = (part: Part): Selector[] => partsIn(part).filter((each) => each.kind === 'selector');

export const labelName = (name: string): string => (/^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name));

export function matcherText({ name, value, isEqual, isRegex }: Matcher): string {
  return labelName(name) + (isRegex ? (isEqual ? '=~' : '!~') : isEqual ? '=' : '!=') + JSON.stringify(value);
}

/** One spelling, with no range or offset, so that rules which read the same series share their questions. */
export function selectorText(metric: string | undefined, matchers: Matcher[]): string {
  const named = metric === undefined ? [] : [`__name__=${JSON.stringify(metric)}`];
  return `{${[...named, ...matchers.map(matcherText).sort()].join(', ')}}`;
}

const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r', a: '\x07', b: '\b', f: '\f', v: '\v' };

function unquoted(text: string): string {
  if (!/^["'`]/.test(text)) return text;
  if (text.startsWith('`')) return text.slice(1, -1);
  return text
    .slice(1, -1)
    .replace(/\\(x[\da-f]{2}|u[\da-f]{4}|.)/gis, (_, code: string) =>
      code.length > 1 ? String.fromCharCode(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
    );
}

const numberIn = (text: string): number =>
  secondsIn(text) ?? Number(text.replace(/[\s_]/g, '').replace(/inf/i, 'Infinity'));

/** Undefined if the expression is not PromQL. */
export function parseRule(rule: Rule, recordersOf: (metric: string) => Rule[]): Part | undefined {
  const { expression } = rule;
  if (syntaxErrorIn(expression)) return undefined;
  // The grammar hangs an `offset` on all that comes before it, so those are blanked out and the rest parsed again.
  const shiftEnds = new Map<number, number>();
  let plain = expression;
  let top = parsePromql(expression);
  for (const { firstChild, to } of within(top, 'OffsetExpr', 'StepInvariantExpr')) {
    const from = firstChild?.to ?? to;
    shiftEnds.set(from, to);
    plain = plain.slice(0, from) + ' '.repeat(to - from) + plain.slice(to);
  }
  if (shiftEnds.size > 0) top = parsePromql(plain);

  const endOf = (to: number): number => (shiftEnds.has(to) ? endOf(shiftEnds.get(to) ?? NaN) : to);
  const textOf = (node: SyntaxNode | null | undefined): string => (node ? expression.slice(node.from, node.to) : '');
  const labelsIn = (list: SyntaxNode | null | undefined): string[] =>
    list ? within(list, 'LabelName', 'QuotedLabelName').map((name) => unquoted(textOf(name))) : [];

  function selectorFrom(
    node: SyntaxNode,
    whole: SyntaxNode,
    caller: string | undefined,
  ): Omit<Selector, keyof Written> {
    const all = within(node, 'UnquotedLabelMatcher', 'QuotedLabelMatcher').map((matcher): Matcher => {
      const operator = textOf(matcher.getChild('MatchOp'));
      const [name, value] = [unquoted(textOf(matcher.firstChild)), unquoted(textOf(matcher.lastChild))];
      return { name, value, isRegex: operator.endsWith('~'), isEqual: operator.startsWith('=') };
    });
    const naming = all.find(({ name, isEqual, isRegex }) => name === '__name__' && isEqual && !isRegex);
    const name = node.getChild('Identifier') ?? node.getChild('LabelMatchers')?.getChild('QuotedLabelName');
    const metric = name ? unquoted(textOf(name)) : naming?.value;
    const matchers = all.filter((matcher) => matcher !== naming);
    const couldWrite = ({ labels }: Rule): boolean =>
      matchers.every(({ name, value, isEqual, isRegex }) => isRegex || !isEqual || (labels[name] ?? value) === value);
    const range = whole.getChild('DurationExpr');
    return {
      kind: 'selector',
      metric,
      matchers,
      rangeSeconds: range ? numberIn(textOf(range)) : undefined,
      shift: expression.slice(whole.to, endOf(whole.to)).trim(),
      caller,
      recorders: metric === undefined ? [] : recordersOf(metric).filter(couldWrite),
    };
  }

  function partFrom(node: SyntaxNode, caller?: string): Part {
    const written = { text: expression.slice(node.from, endOf(node.to)), rule };
    const [first = node, second = node] = node.getChildren('Expr');
    const args = (name: string): Part[] =>
      (node.getChild('FunctionCallBody')?.getChildren('Expr') ?? []).map((arg) => partFrom(arg, name));
    switch (node.name) {
      case 'VectorSelector':
        return { ...written, ...selectorFrom(node, node, caller) };
      case 'MatrixSelector':
        return { ...written, ...selectorFrom(first, node, caller) };
      case 'NumberDurationLiteral':
        return { ...written, kind: 'number', value: numberIn(textOf(node)) };
      case 'StringLiteral':
        return { ...written, kind: 'string', value: unquoted(textOf(node)) };
      case 'SubqueryExpr':
        return { ...written, kind: 'subquery', args: [partFrom(first)] };
      case 'FunctionCall': {
        const name = textOf(node.firstChild).toLowerCase();
        return { ...written, kind: 'call', name, args: args(name) };
      }
      case 'AggregateExpr': {
        const [name, modifier] = [textOf(node.firstChild).toLowerCase(), node.getChild('AggregateModifier')];
        const grouping = { isKept: !modifier?.getChild('Without'), labels: labelsIn(modifier) };
        return { ...written, kind: 'aggregate', name, args: args(name), grouping };
      }
      case 'UnaryExpr': {
        const zero: Part = { ...written, kind: 'number', value: 0 };
        const [operator, grouping] = [textOf(node.firstChild), { isKept: false, labels: [] }];
        return { ...written, kind: 'binary', operator, args: [zero, partFrom(first)], isBool: false, grouping };
      }
      case 'BinaryExpr': {
        const clause = node.getChild('MatchingModifierClause');
        const [matched, taken] = clause?.getChildren('GroupingLabels') ?? [];
        const side = clause?.getChild('GroupLeft') ? 0 : clause?.getChild('GroupRight') ? 1 : undefined;
        const operator = expression.slice(endOf(first.to), second.from).replace(/#.*/g, '');
        return {
          ...written,
          kind: 'binary',
          operator: /[a-z]+2?|[=!<>]=|\S/i.exec(operator)?.[0].toLowerCase() ?? '',
          args: [partFrom(first), partFrom(second)],
          isBool: node.getChild('BoolModifier') !== null,
          grouping: { isKept: Boolean(clause?.getChild('On')), labels: labelsIn(matched) },
          ...(side !== undefined && { many: { side, taken: labelsIn(taken) } }),
        };
      }
      default:
        return partFrom(first, caller);
    }
  }
  return partFrom(top);
}

// This module parses PromQL with Prometheus's own grammar, and finds the parts of an expression that Smith asks about
// apart from the whole.

import { createRequire } from 'node:module';
import type { SyntaxNode } from '@lezer/common';
import type * as Grammar from '@prometheus-io/lezer-promql';
import { duration } from '../../platform/yaml/fields.js';

// Not an import: every command that reads a registry loads this file, and only some meet an expression.
const load = createRequire(import.meta.url);
const treeOf = (expression: string): SyntaxNode =>
  (load('@prometheus-io/lezer-promql') as typeof Grammar).parser.parse(expression).topNode;

/** The nodes from `node` down that have one of `names`, in the order in which they are written. */
export function within(node: SyntaxNode, ...names: string[]): SyntaxNode[] {
  const found: SyntaxNode[] = [];
  node.cursor().iterate((each) => void (names.includes(each.name) && found.push(each.node)));
  return found;
}

const above = (node: SyntaxNode): SyntaxNode[] => {
  const parents: SyntaxNode[] = [];
  for (let parent = node.parent; parent; parent = parent.parent) parents.push(parent);
  return parents;
};

export const textOf = (expression: string, { from, to }: SyntaxNode): string => expression.slice(from, to);

const ERROR = '⚠';
const KNOWN_CALLS = ['FunctionCall', 'AggregateExpr'];
const BEFORE_A_BRACKET = /^(and|or|unless|bool|atan2|by|without|on|ignoring|group_left|group_right|if|ifnot|default)$/i;

/** Puts PromQL of the same length in place of VictoriaMetrics' own names and operators, so that places still hold. */
function asPromql(expression: string): string {
  const isKnown = (name: string): boolean =>
    BEFORE_A_BRACKET.test(name) || KNOWN_CALLS.includes(treeOf(`${name}(x)`).firstChild?.name ?? '');
  return expression
    .replace(/(?<![\w.])[a-z_][\w:]*(\.[\w:]+)+/gi, (name) => name.replaceAll('.', '_'))
    .replace(/(?<![\w:])[a-z_]\w+(?=\s*\()/gi, (name) => (isKnown(name) ? name : 'ln'.padEnd(name.length)))
    .replace(/(?<=\s)(default|ifnot|if)(?=[\s(])/gi, (operator) => 'or'.padEnd(operator.length))
    .replace(/(?<=\))\s*(keep_metric_names|limit\s+\d+)/gi, (modifier) => ' '.repeat(modifier.length));
}

/** The tree of an expression in PromQL or MetricsQL. Of one that is neither, as much as can be made out. */
export function parsePromql(expression: string): SyntaxNode {
  const tree = treeOf(expression);
  return hasErrors(tree) ? treeOf(asPromql(expression)) : tree;
}

const hasErrors = (tree: SyntaxNode): boolean => within(tree, ERROR).length > 0;

/** Where an expression stops being PromQL, such as "character 12" or "line 2, character 3". */
export function syntaxErrorIn(expression: string): string | undefined {
  // Prometheus 2 has this function, and the grammar is that of Prometheus 3.
  const [error] = within(treeOf(expression.replace(/\bholt_winters\b/g, (name) => 'ln'.padEnd(name.length))), ERROR);
  if (!error) return undefined;
  const lines = expression.slice(0, error.from).split('\n');
  const character = `character ${(lines.at(-1)?.length ?? 0) + 1}`;
  return expression.includes('\n') ? `line ${lines.length}, ${character}` : character;
}

/** Whether this part reads another time than the present. The grammar hangs an `offset` on all that comes before it. */
const isShifted = (node: SyntaxNode): boolean =>
  above(node).some(
    (parent) =>
      ['OffsetExpr', 'StepInvariantExpr'].includes(parent.name) &&
      (lastOperandOf(parent.firstChild)?.from ?? 0) <= node.from,
  );

const lastOperandOf = (node: SyntaxNode | null): SyntaxNode | null =>
  node && ['BinaryExpr', 'UnaryExpr'].includes(node.name) ? lastOperandOf(node.lastChild) : node;

/** The selectors whose present samples an expression reads. */
const presentSelectors = (node: SyntaxNode): SyntaxNode[] =>
  within(node, 'VectorSelector').filter((selector) => !isShifted(selector) && !selector.getChild(ERROR));

export const selectorsIn = (expression: string): string[] => [
  ...new Set(presentSelectors(parsePromql(expression)).map((selector) => textOf(expression, selector))),
];

/** The expression, with every selector narrowed to series that have these labels. */
export function withMatchers(expression: string, labels: Record<string, string>): string {
  const ofLabels = Object.entries(labels).map(
    ([name, value]) => `${/^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name)}=${JSON.stringify(value)}`,
  );
  return within(parsePromql(expression), 'VectorSelector').reduceRight((narrowed, selector) => {
    const present = within(selector, 'UnquotedLabelMatcher').map((matcher) => textOf(expression, matcher));
    const added = ofLabels.filter((matcher) => !present.includes(matcher)).join(', ');
    if (!added) return narrowed;
    const matchers = selector.getChild('LabelMatchers');
    const at = matchers ? matchers.from + 1 : selector.to;
    const insert = matchers ? `${added}${matchers.firstChild ? ', ' : ''}` : `{${added}}`;
    return narrowed.slice(0, at) + insert + narrowed.slice(at);
  }, expression);
}

// A comparison turns NaN into a plain yes or no, and an aggregation hides a series that has gone, so a result alone can
// look healthy on nothing.
export interface Input {
  selector: string;
  /** Whether it selects one metric. `timestamp()` drops names, so it fails on series that differ in nothing else. */
  isOneMetric: boolean;
  /** Whether it is only ever summed as traffic. That sum stays true when a node's counters leave with the node. */
  isTraffic: boolean;
}

/** One side of a comparison, or a divisor. */
export interface Operand {
  expression: string;
  isDivisor: boolean;
  selectors: string[];
  /** Whether it holds a test of its own, so that its series come and go with their values. */
  isFiltered: boolean;
  /** Whether the whole can still give a series when this is empty. */
  mayBeEmpty: boolean;
}

export interface Parts {
  inputs: Input[];
  operands: Operand[];
}

export const COMPARISONS = ['Eql', 'Neq', 'Gtr', 'Gte', 'Lss', 'Lte'];
/** These read only the latest samples, however long their window. */
const PROMPT_FUNCTIONS = ['LastOverTime', 'Irate', 'Idelta'];

const hasOperator = (node: SyntaxNode, operators: string[]): boolean =>
  node.name === 'BinaryExpr' && operators.some((operator) => node.getChild(operator));
const isBool = (node: SyntaxNode): boolean => node.getChild('BoolModifier') !== null;
/** The function or aggregation that a node calls. */
const calledBy = (node: SyntaxNode): string =>
  (node.getChild('FunctionIdentifier') ?? node.getChild('AggregateOp'))?.firstChild?.name ?? '';

const isFilter = (node: SyntaxNode): boolean =>
  hasOperator(node, ['And', 'Unless']) ||
  (hasOperator(node, COMPARISONS) && !isBool(node)) ||
  calledBy(node).startsWith('Absent');

const mayBeEmptyIn = (parent: SyntaxNode, side: SyntaxNode): boolean =>
  hasOperator(parent, ['Or']) || side.from > (parent.getChild('Unless')?.from ?? Infinity);

function isTraffic(selector: SyntaxNode): boolean {
  const [inner = '', outer] = above(selector).map(calledBy).filter(Boolean);
  return ['Rate', 'Irate', 'Increase'].includes(inner) && outer === 'Sum';
}

function inputsOf(expression: string, tree: SyntaxNode): Input[] {
  const inputs = new Map<string, Input>();
  for (const node of presentSelectors(tree)) {
    const selector = textOf(expression, node);
    const isOneMetric = node.getChild('Identifier') !== null;
    inputs.set(selector, {
      selector,
      isOneMetric,
      isTraffic: isTraffic(node) && inputs.get(selector)?.isTraffic !== false,
    });
  }
  return [...inputs.values()];
}

function operandsOf(expression: string, tree: SyntaxNode): Operand[] {
  const sides = within(tree, 'BinaryExpr').flatMap((node) => {
    if (hasOperator(node, ['Div'])) return [{ side: node.lastChild, isDivisor: true }];
    return hasOperator(node, COMPARISONS)
      ? [node.firstChild, node.lastChild].map((side) => ({ side, isDivisor: false }))
      : [];
  });
  return sides.flatMap(({ side, isDivisor }) => {
    const selectors = side ? presentSelectors(side).map((selector) => textOf(expression, selector)) : [];
    if (!side || selectors.length === 0) return [];
    // The grammar leaves the `offset` of `a > b + c offset 1h` outside the side that it belongs to.
    if (within(side, 'VectorSelector').some((selector) => selector.to === side.to && isShifted(selector))) return [];
    return {
      expression: textOf(expression, side),
      isDivisor,
      selectors,
      isFiltered: within(side, 'BinaryExpr', 'FunctionCall').some(isFilter),
      mayBeEmpty: above(side).some((parent) => mayBeEmptyIn(parent, side)),
    };
  });
}

export function partsOf(expression: string): Parts {
  const tree = parsePromql(expression);
  // A piece of an expression that was not understood may be no expression at all.
  return { inputs: inputsOf(expression, tree), operands: hasErrors(tree) ? [] : operandsOf(expression, tree) };
}

/** Whether the outermost test has `bool`, and so gives a series whatever the answer. */
export function endsInBool(expression: string): boolean {
  let node = parsePromql(expression).firstChild;
  while (node?.name === 'ParenExpr') node = node.firstChild;
  return node !== null && isBool(node);
}

const span = duration({ max: Infinity });
const DAYS = { w: 7, y: 365 };

/** The longest stretch of the past that the result depends on, in seconds. */
export function longestWindowSeconds(expression: string): number {
  const windows = within(parsePromql(expression), 'MatrixSelector', 'SubqueryExpr').map((node) => {
    const [caller = ''] = above(node).map(calledBy).filter(Boolean);
    const range = node.getChild('DurationExpr');
    if (!range || PROMPT_FUNCTIONS.includes(caller)) return 0;
    const written = textOf(expression, range).replace(
      /(\d+)([wy])/g,
      (_, count: string, unit: 'w' | 'y') => `${Number(count) * DAYS[unit]}d`,
    );
    return span.safeParse(written).data ?? 0;
  });
  return Math.max(0, ...windows);
}

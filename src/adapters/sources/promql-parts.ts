// This module finds the parts of an expression that Smith asks about apart from the whole. A comparison turns NaN into
// a plain yes or no, and an aggregation hides a series that has gone, so the result alone can look healthy on nothing.

import type { SyntaxNode } from '@lezer/common';
import { duration } from '../config/fields.js';
import { above, hasErrors, isShifted, parsePromql, presentSelectors, textOf, within } from './promql.js';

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

// This module parses PromQL with Prometheus's own grammar, so that Smith knows which series an expression reads.

import { createRequire } from 'node:module';
import type { SyntaxNode } from '@lezer/common';
import type * as Grammar from '@prometheus-io/lezer-promql';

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

export const above = (node: SyntaxNode): SyntaxNode[] => {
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

export const hasErrors = (tree: SyntaxNode): boolean => within(tree, ERROR).length > 0;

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
export const isShifted = (node: SyntaxNode): boolean =>
  above(node).some(
    (parent) =>
      ['OffsetExpr', 'StepInvariantExpr'].includes(parent.name) &&
      (lastOperandOf(parent.firstChild)?.from ?? 0) <= node.from,
  );

const lastOperandOf = (node: SyntaxNode | null): SyntaxNode | null =>
  node && ['BinaryExpr', 'UnaryExpr'].includes(node.name) ? lastOperandOf(node.lastChild) : node;

/** The selectors whose present samples an expression reads. */
export const presentSelectors = (node: SyntaxNode): SyntaxNode[] =>
  within(node, 'VectorSelector').filter((selector) => !isShifted(selector) && !selector.getChild(ERROR));

export const selectorsIn = (expression: string): string[] => [
  ...new Set(presentSelectors(parsePromql(expression)).map((selector) => textOf(expression, selector))),
];

/** The expression, with every selector narrowed to series that have these labels. */
export function withMatchers(expression: string, labels: Record<string, string>): string {
  const wanted = Object.entries(labels).map(
    ([name, value]) => `${/^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name)}=${JSON.stringify(value)}`,
  );
  return within(parsePromql(expression), 'VectorSelector').reduceRight((narrowed, selector) => {
    const present = within(selector, 'UnquotedLabelMatcher').map((matcher) => textOf(expression, matcher));
    const added = wanted.filter((matcher) => !present.includes(matcher)).join(', ');
    if (!added) return narrowed;
    const matchers = selector.getChild('LabelMatchers');
    const at = matchers ? matchers.from + 1 : selector.to;
    const insert = matchers ? `${added}${matchers.firstChild ? ', ' : ''}` : `{${added}}`;
    return narrowed.slice(0, at) + insert + narrowed.slice(at);
  }, expression);
}

// This module finds every series that an alerting rule could fire for, while all is well and the rule returns none,
// and narrows the rule's expression to one of them without changing what it means.
import type { SyntaxNode } from '@lezer/common';
import type { Data, Labels } from '../rules/engines/engine.js';
import { withLabels } from '../rules/scan/unfiltered.js';
import { COMPARISONS, parsePromql, textOf, within, withMatchers } from '../sources/prometheus/promql.js';

const ABSENCE = ['Absent', 'AbsentOverTime'];
/** With one of these, a series of the result can depend on series that have other labels. */
const CROSSES_SERIES = ['On', 'Ignoring', 'Scalar', 'LabelReplace', 'LabelJoin', 'Topk', 'Bottomk', 'CountValues'];
/** No series has this label, so `absent()` fires once its selector asks for it. */
const UNUSED_LABEL = 'smith_never_set';
const NOTHING = '(vector(1) < 0)';

/** The text of `node`, with each of its tests made to let every series through. */
function withoutFilters(expression: string, node: SyntaxNode): string {
  const text = textOf(expression, node);
  if (COMPARISONS.includes(node.name)) return node.parent?.getChild('BoolModifier') ? text : `${text} bool`;
  if (ABSENCE.includes(node.getChild('FunctionIdentifier')?.firstChild?.name ?? '')) {
    return withMatchers(text, { [UNUSED_LABEL]: '1' });
  }
  if (node.parent?.getChild('Unless') && !node.nextSibling) return NOTHING;
  let rewritten = '';
  let from = node.from;
  for (let child = node.firstChild; child; child = child.nextSibling) {
    rewritten += expression.slice(from, child.from) + withoutFilters(expression, child);
    from = child.to;
  }
  return rewritten + expression.slice(from, node.to);
}

/** The labels of each series that the expression could return. Throws `Unreadable`. */
export async function readPossibleSeries(data: Data, expression: string): Promise<Labels[]> {
  const series = await data.query(withoutFilters(expression, parsePromql(expression)));
  return series.map(({ labels }) =>
    Object.fromEntries(Object.entries(labels).filter(([name]) => name !== '__name__' && name !== UNUSED_LABEL)),
  );
}

/** An expression that returns just those series of the original that have these labels. */
export function narrowed(expression: string, labels: Labels): string {
  const pairs = Object.entries(labels);
  if (pairs.length === 0) return expression;
  if (within(parsePromql(expression), ...CROSSES_SERIES, ...ABSENCE).length === 0)
    return withMatchers(expression, labels);
  return `(${expression}) and on (${pairs.map(([name]) => name).join(', ')}) ${withLabels('vector(1)', labels)}`;
}

/** Whether one series of the result sums up several that the expression reads. */
export const aggregates = (expression: string): boolean => within(parsePromql(expression), 'AggregateExpr').length > 0;

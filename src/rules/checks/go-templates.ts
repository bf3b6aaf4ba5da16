// This module reads and checks the Go templates in a rule's labels and annotations, as far as that takes no Go.

import { seconds } from '../../shared/text.js';
import type { Labels } from '../engines/engine.js';
import { isFilter } from '../scan/expression.js';
import { brokenIf, doubtful, metricName, type RuleCheck } from './rule-check.js';

const ACTION = /\s*\{\{-\s(.*?)(?:\s-\}\}\s*|\}\})|\{\{(.*?)(?:\s-\}\}\s*|\}\})/gs;
const LABEL = /(?:\$labels|\.Labels)(?:\.(\w+)|\s+"([^"\\]+)")/g;
const ONLY_A_LABEL = /^(?:(?:\$labels|\.Labels)\.(\w+)|index\s+(?:\$labels|\.Labels)\s+"([^"\\]+)")$/;

export const isTemplate = (text: string): boolean => text.includes('{{');

/** What stands between each pair of braces, but for comments. */
export const actionsIn = (text: string): string[] =>
  [...text.matchAll(ACTION)]
    .map(([, trimmed, plain]) => (trimmed ?? plain ?? '').trim())
    .filter((action) => !action.startsWith('/*'));

export const isUnclosed = (text: string): boolean => isTemplate(text.replace(ACTION, ''));

/** The series' labels that a template reads by name. */
export const labelsReadBy = (text: string): string[] =>
  actionsIn(text).flatMap((action) => [...action.matchAll(LABEL)].map(([, field, key]) => field ?? key ?? ''));

/** The texts among which a template chooses with one `if`. Any other template is its only choice. */
export function choicesIn(text: string): string[] {
  const actions = actionsIn(text).map((action) => action.replace(/^(if|else)\s+(if\s)?.*/s, '$1$2').trim());
  // Splitting also gives the pattern's two groups.
  const [before = '', ...branches] = text.split(ACTION).filter((_, at) => at % 3 === 0);
  const isChoice = /^if( elseif)*( else)? end$/.test(actions.join(' ')) && branches.length === actions.length;
  if (!isChoice) return [text];
  const after = branches.pop() ?? '';
  return [...branches, ...(actions.includes('else') ? [] : [''])].map((branch) => before + branch + after);
}

/** Undefined if the template does more than put in labels, or needs one that `valueOf` cannot tell. */
export function filledIn(text: string, valueOf: (label: string) => Labels[string] | undefined): string | undefined {
  const values = new Set<string | undefined>();
  const filled = text.replace(ACTION, (_, trimmed?: string, plain?: string) => {
    const [, field, key] = ONLY_A_LABEL.exec((trimmed ?? plain ?? '').trim()) ?? [];
    const label = field ?? key;
    const value = label === undefined ? undefined : valueOf(label);
    values.add(value);
    return value ?? '';
  });
  return values.has(undefined) ? undefined : filled;
}

const VALUE = /\$value\b|\.Value\b/;
const CONDITION = /^(else\s+)?if\s/;
const OPENING = /^(if|range|with|define|block)\b/;
/** What every engine gives a template, and what vmalert adds. */
const VARIABLES = /^\$(labels|externalLabels|externalURL|value|expr|alertID|groupID|activeAt|for|type|isPartial)?$/;
const FIELDS = /^\.(Labels|ExternalLabels|ExternalURL|Value|Expr|AlertID|GroupID|ActiveAt|For|Type|IsPartial)$/;

/** With the texts in quotes left out. */
const codeIn = (text: string): string[] =>
  actionsIn(text).map((action) => action.replace(/"(\\.|[^"\\])*"|`[^`]*`/g, '""'));

export const valueInLabel: RuleCheck = {
  code: 'value_in_label',
  find({ rule, tree }) {
    const printsValue = (text: string): boolean =>
      codeIn(text).some((code) => VALUE.test(code) && !CONDITION.test(code));
    const [name] = Object.entries(rule.labels).find(([, text]) => printsValue(text)) ?? [];
    const isSteady = tree && isFilter(tree) && tree.operator === '==' && tree.args[1].kind === 'number';
    if (name === undefined || isSteady) return undefined;
    const cause = `The label ${metricName(name)} holds the value, so each new value is a new alert`;
    const fix = 'Move it to an annotation.';
    return rule.forSeconds > 0
      ? doubtful(`${cause}, and starts the wait of ${seconds(rule.forSeconds)} again. ${fix}`)
      : { weight: 'note', message: `${cause}, and the last one resolves. ${fix}` };
  },
};

/** Why an engine would refuse to load the template. */
function syntaxMistakeIn(text: string): string | undefined {
  const code = codeIn(text);
  const count = (pattern: RegExp): number => code.filter((action) => pattern.test(action)).length;
  if (isUnclosed(text)) return 'has a {{ that is never closed';
  if (count(OPENING) !== count(/^end$/)) return 'has not one end for each if, range and with';
  const variablesIn = (piece: string): string[] => piece.match(/\$\w*/g) ?? [];
  const declared = code.flatMap((action) =>
    action.includes(':=') ? variablesIn(action.slice(0, action.lastIndexOf(':='))) : [],
  );
  const strange = code.flatMap(variablesIn).find((name) => !VARIABLES.test(name) && !declared.includes(name));
  return strange && `uses ${strange}, which is not defined`;
}

export const templateInvalid: RuleCheck = {
  code: 'template_invalid',
  find({ rule }) {
    // A rule that the server has loaded has passed the server's own check.
    for (const [name, text] of rule.at ? [...Object.entries(rule.labels), ...Object.entries(rule.annotations)] : []) {
      const mistake = syntaxMistakeIn(text);
      if (mistake)
        return brokenIf(
          true,
          `The template of ${metricName(name)} ${mistake}, so the server would refuse the file. Correct it.`,
        );
    }
    return undefined;
  },
};

/** Whether it surely fails when it is filled in. Inside `range` and `with`, a field is of something else. */
function failsWhenFilled(text: string, hasSharedTemplates: boolean): boolean {
  const code = codeIn(text);
  const has = (pattern: RegExp): boolean => code.some((action) => pattern.test(action));
  if (!hasSharedTemplates && has(/^template\b/) && !has(/^(define|block)\b/)) return true;
  if (has(/^(range|with|define|block)\b/)) return false;
  const fields = code.flatMap((action) => action.match(/(?<![\w)$])\.[a-z]\w*/gi) ?? []);
  return (
    fields.some((field) => !FIELDS.test(field)) ||
    has(/\$value\.\w|\$labels\.(instance|job)\s*\|\s*humanize|humanize\w*\s+\$labels\.(instance|job)\b/)
  );
}

export const templateFails: RuleCheck = {
  code: 'template_fails',
  find({ rule, lookup }) {
    // Only an engine that takes PromQL is known to have Prometheus's templates.
    const written = lookup ? [...Object.entries(rule.labels), ...Object.entries(rule.annotations)] : [];
    const name =
      rule.failedTemplates[0] ?? written.find(([, text]) => failsWhenFilled(text, !lookup?.scope.data.isStrict))?.[0];
    if (name === undefined) return undefined;
    const cause = `The template of ${metricName(name)} fails, so the alert carries an error in place of that text.`;
    return doubtful(
      `${cause} Use $labels.NAME and $value, give humanize only numbers, and call no template that it does not define.`,
    );
  },
};

// This module reads rule files and PrometheusRule objects, and puts their rules in the place of a server's.

import { readFileSync } from 'node:fs';
import { distance } from 'fastest-levenshtein';
import { isNode, LineCounter, parseAllDocuments } from 'yaml';
import * as z from 'zod';
import { decodeText } from '../../platform/decode.js';
import { errorCode, misuse } from '../../shared/errors.js';
import { isFields } from '../../shared/json.js';
import { oneLine } from '../../shared/text.js';
import { placed, type UnplacedRule } from '../engines/engine-api.js';
import { promDuration, type Rule, type Timing } from '../engines/engine.js';

/** Every scalar is read as text, as Prometheus reads it, so a key with no value is ''. */
const optional = <T>(shape: z.ZodType<T>): z.ZodType<T | undefined> =>
  z
    .preprocess((value) => (['', '~', 'null'].includes(value as string) ? undefined : value), shape.optional())
    .optional();
const text = z.string('must be text').min(1, 'must have a value');
const labels = optional(z.record(z.string(), z.string('must be text; put quotes around a template'), 'must be a map'));

/** A misspelt key would be dropped in silence here, and make the server refuse the file. The last two are vmalert's. */
const ruleShape = z
  .strictObject(
    {
      alert: optional(text),
      record: optional(text),
      expr: text,
      for: optional(promDuration),
      keep_firing_for: optional(promDuration),
      labels,
      annotations: labels,
      debug: z.unknown().optional(),
      update_entries_limit: z.unknown().optional(),
    },
    'must be a rule',
  )
  .refine(({ alert, record }) => !alert !== !record, 'needs either alert or record');
const groupFields = {
  name: text,
  interval: optional(promDuration),
  query_offset: optional(promDuration),
  labels,
  rules: optional(z.array(ruleShape, 'must be a list of rules')),
};
/** Each engine adds keys of its own to a group, so only a slip for one of these is refused. */
const groupShape = z.looseObject(groupFields, 'must be a group of rules').superRefine((group, context) => {
  for (const key of Object.keys(group).filter((each) => !(each in groupFields))) {
    const meant = Object.keys(groupFields).find((known) => distance(key, known) <= 2 && key[0] === known[0]);
    if (meant) context.addIssue({ code: 'custom', path: [key], message: `is no key of a group. Write "${meant}"` });
  }
});
const groupsShape = optional(z.array(groupShape, 'must be a list of groups'));

type Path = PropertyKey[];

/** Each list of groups in a document. Other Kubernetes objects may stand beside those that hold rules. */
function groupListsIn(value: unknown, path: Path = []): { path: Path; groups: unknown }[] {
  if (!isFields(value)) return [];
  if (Array.isArray(value.items)) return value.items.flatMap((item, at) => groupListsIn(item, [...path, 'items', at]));
  if (['PrometheusRule', 'VMRule'].includes(value.kind as string)) return groupListsIn(value.spec, [...path, 'spec']);
  return 'groups' in value && !('kind' in value) ? [{ path: [...path, 'groups'], groups: value.groups }] : [];
}

function readRuleFile(path: string): UnplacedRule[] {
  const file = oneLine(path);
  const refuse = (why: string, line?: number): never => {
    throw misuse(`${file}${line ? `:${line}` : ''}: ${why}`);
  };
  const orRefuse = <T>(read: () => T, why: (error: unknown) => string): T => {
    try {
      return read();
    } catch (error) {
      return refuse(why(error));
    }
  };
  const saved = orRefuse(
    () => decodeText(readFileSync(path)),
    (error) => `It cannot be read (${errorCode(error) ?? 'not UTF-8'}). Give --rules the path of each rule file.`,
  );
  const lineCounter = new LineCounter();
  const options = { schema: 'failsafe', merge: true, lineCounter, logLevel: 'error' } as const;
  const lists = parseAllDocuments(saved.replace(/\r\n?/g, '\n'), options).flatMap((document) => {
    const [error] = document.errors;
    if (error)
      refuse('This is not valid YAML. Check its indentation, quotes and repeated keys.', error.linePos?.[0].line);
    const lineOf = (at: Path): number => {
      const node = document.getIn(at, true);
      return isNode(node) || at.length === 0
        ? lineCounter.linePos((isNode(node) && node.range?.[0]) || 0).line
        : lineOf(at.slice(0, -1));
    };
    const value = orRefuse(
      (): unknown => document.toJS({ maxAliasCount: 10_000 }),
      () => 'An alias has no anchor, or expands too far. Check each * and &.',
    );
    return groupListsIn(value).map((list) => ({ ...list, lineOf }));
  });
  if (lists.length === 0) refuse('It holds no rules. Give a file with "groups:", or a PrometheusRule object.');

  return lists.flatMap(({ path: top, groups, lineOf }) => {
    const { data = [], error } = groupsShape.safeParse(groups);
    const [issue] = error?.issues ?? [];
    if (issue) {
      const isStrange = issue.code === 'unrecognized_keys';
      const at = [...top, ...issue.path, ...(isStrange ? issue.keys.slice(0, 1) : [])];
      const key = at.at(-1);
      const subject = typeof key === 'string' ? `"${oneLine(key, 60)}"` : 'This';
      refuse(
        `${subject} ${isStrange ? 'is no key of a rule. Check its spelling and indentation' : issue.message}.`,
        lineOf(at),
      );
    }
    return data.flatMap((group, groupAt) =>
      (group.rules ?? []).map((rule, ruleAt) => ({
        kind: rule.alert ? 'alerting' : 'recording',
        name: rule.alert ?? rule.record ?? '',
        group: group.name,
        folder: file,
        expression: rule.expr,
        labels: { ...group.labels, ...rule.labels },
        annotations: rule.annotations ?? {},
        forSeconds: rule.for ?? 0,
        keepFiringSeconds: rule.keep_firing_for ?? 0,
        evaluationSeconds: group.interval || null,
        queryOffsetSeconds: group.query_offset ?? null,
        error: null,
        isPaused: false,
        sawNoData: false,
        evaluatedAt: null,
        alerts: [],
        failedTemplates: [],
        at: { file, line: lineOf([...top, groupAt, 'rules', ruleAt]) },
      })),
    );
  });
}

/** Throws a usage error with the file and line of the first mistake. */
export const readRuleFiles = (paths: string[]): UnplacedRule[] => [...new Set(paths)].flatMap(readRuleFile);

const recordingKey = ({ name, expression, labels }: UnplacedRule): string =>
  JSON.stringify([name, expression.replace(/\s/g, ''), Object.entries(labels).sort()]);

export interface StandIns {
  rules: Rule[];
  /** The recording rules that the server does not have as they are written. */
  unloaded: Set<Rule>;
  /** The metrics that the server records now, and would not with these files. */
  dropped: Set<string>;
}

/** The files may be only those that changed, so the server's recording rules in other groups stay. */
export function standingIn(written: UnplacedRule[], live: Rule[], timing: Timing): StandIns {
  const fromFiles = placed(
    written.map((rule) => ({
      ...rule,
      evaluationSeconds: rule.evaluationSeconds ?? timing.evaluationSeconds ?? null,
      queryOffsetSeconds: rule.queryOffsetSeconds ?? timing.queryOffsetSeconds ?? null,
    })),
  );
  const groups = new Set(written.map(({ group }) => group));
  const recording = live.filter(({ kind }) => kind === 'recording');
  const rules = [...fromFiles, ...recording.filter(({ group }) => !groups.has(group))];
  const [loaded, names] = [new Set(recording.map(recordingKey)), new Set(rules.map(({ name }) => name))];
  return {
    rules,
    unloaded: new Set(fromFiles.filter((rule) => rule.kind === 'recording' && !loaded.has(recordingKey(rule)))),
    dropped: new Set(recording.map(({ name }) => name).filter((name) => !names.has(name))),
  };
}

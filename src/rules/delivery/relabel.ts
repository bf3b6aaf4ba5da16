// This module does to an alert's labels what Prometheus does before it sends it: external labels, then relabelling.

import { createHash } from 'node:crypto';
import type { Matcher as Match } from 're2js';
import * as z from 'zod';
import { type Maybe, not, valueIn, withValue } from '../../sources/alertmanager/labels.js';
import { wholePattern } from '../../sources/alertmanager/route-matchers.js';
import { ifReadable } from '../../sources/alertmanager/routes.js';
import type { Labels } from '../engines/engine.js';
import type { LabelSet } from '../scan/result.js';

/** As the server prints a step: it fills in the defaults but for the pattern's, and leaves out what is empty. */
const stepShape = z.object({
  action: z.string().default('replace'),
  source_labels: z.array(z.string()).nullish(),
  separator: z.string().default(''),
  regex: z.string().nullable().default('(.*)'),
  modulus: z.coerce.number().optional(),
  target_label: z.string().default(''),
  replacement: z.string().default(''),
});

export interface Sent {
  set: LabelSet;
  isDropped: Maybe;
  /** Which step drops it, or may, from 1. */
  step?: number;
  /** The labels that it reads and Smith cannot tell. */
  unsure?: string[];
}

/** Gives the new labels, or else whether the alert is kept. */
type Step = (set: LabelSet) => LabelSet | Maybe;

/** Go's `$1`, `${1}` and `$name`. A name runs as far as it can, so `$1x` is a group called `1x`. */
const expand = (template: string, match: Match): string =>
  template.replace(/\$(?:\$|\{(\w+)\}|(\w+))/g, (_, braced?: string, bare?: string) => {
    const name = braced ?? bare;
    if (name === undefined) return '$';
    return ifReadable(() => match.group(/^\d+$/.test(name) ? Number(name) : name)) ?? '';
  });

const namesIn = ({ labels, unknown }: LabelSet): string[] => [...new Set([...Object.keys(labels), ...unknown])].sort();

function stepFrom(written: unknown): Step {
  const { action, source_labels, separator, regex, modulus, target_label, replacement } = stepShape.parse(written);
  const pattern = wholePattern(regex ?? '');
  const matchIn = (text: string): Match | null => {
    const match = pattern.matcher(text);
    return match.matches() ? match : null;
  };
  const sourceIn = (set: LabelSet): string | undefined => {
    const values = (source_labels ?? []).map((name) => valueIn(set, name));
    return values.includes(undefined) ? undefined : values.join(separator);
  };
  const ofSource = <T>(set: LabelSet, use: (source: string) => T): T | undefined => {
    const source = sourceIn(set);
    return source === undefined ? undefined : use(source);
  };
  const fits: (set: LabelSet) => Maybe = (set) => ofSource(set, (source) => pattern.test(source));
  const equalsTarget = (set: LabelSet): Maybe => {
    const target = valueIn(set, target_label);
    return target === undefined ? undefined : ofSource(set, (source) => source === target);
  };
  const setting =
    (change: (source: string) => string): Step =>
    (set) =>
      withValue(set, target_label, ofSource(set, change));
  const removing =
    (isRemoved: boolean): Step =>
    (set) =>
      namesIn(set).reduce((now, name) => (pattern.test(name) === isRemoved ? withValue(now, name, '') : now), set);

  const steps: Record<string, Step> = {
    keep: fits,
    drop: (set) => not(fits(set)),
    keepequal: equalsTarget,
    dropequal: (set) => not(equalsTarget(set)),
    lowercase: setting((source) => source.toLowerCase()),
    uppercase: setting((source) => source.toUpperCase()),
    hashmod: setting((source) =>
      String(createHash('md5').update(source).digest().readBigUInt64BE(8) % BigInt(modulus ?? 1)),
    ),
    labeldrop: removing(true),
    labelkeep: removing(false),
    labelmap: (set) =>
      namesIn(set).reduce((now, name) => {
        const [match, value] = [matchIn(name), valueIn(set, name)];
        return match && value !== '' ? withValue(now, expand(replacement, match), value) : now;
      }, set),
    replace(set) {
      const match = ofSource(set, matchIn);
      if (match === undefined) return target_label.includes('$') ? undefined : withValue(set, target_label, undefined);
      return match ? withValue(set, expand(target_label, match), expand(replacement, match)) : set;
    },
  };
  return steps[action] ?? (() => undefined);
}

/** After a step that Smith cannot read, any label may have any value. */
const UNREADABLE: Step = () => ({ labels: {}, unknown: [], isOpen: true });

export function senderOf(externalLabels: Labels, relabelling: unknown[]): (set: LabelSet) => Sent {
  const steps = relabelling.map((written) => ifReadable(() => stepFrom(written)));
  return (raised) => {
    let set = raised;
    let undecided: Pick<Sent, 'step' | 'unsure'> | undefined;
    for (const [name, value] of Object.entries(externalLabels)) {
      if (!set.labels[name] && !set.unknown.includes(name)) set = withValue(set, name, value);
    }
    for (const [index, step] of steps.entries()) {
      const result = (step ?? UNREADABLE)(set);
      if (result === false) return { set, isDropped: true, step: index + 1 };
      if (result === undefined || !step) {
        const read = (step && labelsReadIn([relabelling[index]])) ?? [];
        undecided ??= { step: index + 1, unsure: read.filter((name) => valueIn(set, name) === undefined) };
      }
      if (typeof result === 'object') set = result;
    }
    return { set, isDropped: undecided ? undefined : false, ...undecided };
  };
}

/** The labels that the steps read. Undefined if they can read any. */
export function labelsReadIn(written: unknown[]): string[] | undefined {
  const steps = z.array(stepShape).safeParse(written).data;
  if (!steps || steps.some(({ action }) => action === 'labelmap')) return undefined;
  return steps
    .flatMap(({ source_labels, target_label }) => [...(source_labels ?? []), target_label])
    .filter((name) => /^\w+$/.test(name));
}

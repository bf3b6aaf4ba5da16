// This module lists the rule engines.

import type * as z from 'zod';
import { oneOf } from '../../platform/yaml/fields.js';
import type { EngineKind, RuleEngine, RuleSource } from './engine.js';
import { grafana } from './grafana.js';
import { prometheus } from './prometheus.js';
import { vmalert } from './vmalert.js';

export const ENGINES: EngineKind[] = [prometheus, vmalert, grafana];

/** The schema of a target's `rule_source`. */
export const ruleSourceSchema: z.ZodType<RuleSource> = oneOf(ENGINES.map(({ schema }) => schema));

export function kindOf({ type }: RuleSource): EngineKind {
  const kind = ENGINES.find(({ schema }) => schema.shape.type.value === type);
  if (!kind) throw new Error(`No rule engine has the type ${type}.`);
  return kind;
}

export const openEngine = (source: RuleSource, home: string): RuleEngine => kindOf(source).open(source, home);

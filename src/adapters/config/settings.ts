// This module reads config.yaml.

import * as z from 'zod';
import { isFields } from '../../domain/json.js';
import { DEFAULT_SETTINGS, type Settings } from '../../domain/settings.js';
import { checkEndpoint, isWebAddress, routeFields } from '../http/settings.js';
import type { Root } from '../root/root.js';
import { check, topLevel } from './check.js';
import { duration, field, integer, text } from './fields.js';
import { byLine, type Problem } from './problem.js';
import { type YamlFile, yamlLoader } from './yaml-file.js';

export interface LoadedSettings {
  /** The defaults, if there is any problem. */
  settings: Settings;
  problems: Problem[];
}

/** This address is shown to people, so it may hold no secret. */
const uiUrl = field(
  'a URL that starts with http:// or https://, with no password, query or fragment',
  (value) => {
    const url = typeof value === 'string' && isWebAddress(value) ? new URL(value) : undefined;
    return url && url.href === url.origin + url.pathname ? url.href.replace(/\/+$/, '') : undefined;
  },
  { type: 'string' },
);

const ignoredRule = z.strictObject({ rule: text(), group: text().optional(), reason: text({ max: 500 }) });

/** A list, or a map from each rule's name to its reason. */
const ignoredRules = z.preprocess((value) => {
  if (!isFields(value)) return value;
  return 'rule' in value ? [value] : Object.entries(value).map(([rule, reason]) => ({ rule, reason }));
}, z.array(ignoredRule));

const settingsSchema = z.strictObject({
  slack: z
    .strictObject({ channel: text({ max: 200 }).optional(), ...routeFields })
    .superRefine(checkEndpoint)
    .optional(),
  linear: z.strictObject(routeFields).superRefine(checkEndpoint).optional(),
  ui_url: uiUrl.optional(),
  coverage: z.strictObject({ ignore: ignoredRules.nullish() }).nullish(),
  replication: z
    .strictObject({
      global_ceiling: integer({ max: 1000 }),
      scope_cap: integer({ max: 1000 }),
      idle_seconds: duration(),
      burst_runs_per_minute: integer({ max: 10_000 }),
      burst_seconds: duration(),
    })
    .partial()
    .optional(),
});

function readSettings(file: YamlFile): LoadedSettings {
  const { top, problems: atTop } = topLevel(file, Object.keys(settingsSchema.shape));
  const checked = check(settingsSchema, top);
  const problems = atTop.concat(
    file.flaws.map(({ problem }) => problem),
    checked.ok ? [] : checked.flaws.map((flaw) => file.locate(flaw)),
  );
  if (!checked.ok || problems.length > 0) return { settings: DEFAULT_SETTINGS, problems: problems.sort(byLine) };
  const { slack, replication, coverage, ...rest } = checked.value;
  const settings = {
    ...DEFAULT_SETTINGS,
    ...rest,
    slack: { ...DEFAULT_SETTINGS.slack, ...slack },
    coverage: { ignore: coverage?.ignore ?? [] },
    replication: { ...DEFAULT_SETTINGS.replication, ...replication },
  };
  return { settings, problems };
}

export const loadSettings: (root: Root) => LoadedSettings = yamlLoader<LoadedSettings>({
  path: (root) => root.config,
  read: readSettings,
  unusable: (problem) => ({ settings: DEFAULT_SETTINGS, problems: [problem] }),
});

// This module defines the settings of an installation and their defaults, and reads them from `config.yaml`.

import * as z from 'zod';
import { checkEndpoint, isWebAddress, routeFields } from '../platform/http/endpoint.js';
import type { Root } from '../platform/root.js';
import { duration, field, integer, text } from '../platform/yaml/fields.js';
import { byLine, type Problem } from '../platform/yaml/problem.js';
import { check, topLevel } from '../platform/yaml/schema-check.js';
import { type YamlFile, yamlLoader } from '../platform/yaml/yaml-file.js';
import type { IgnoredRule } from '../rules/coverage/coverage.js';
import { isFields } from '../shared/json.js';

/** How to reach a hosted service from behind a proxy or a private CA. Paths are from the registry's folder. */
export interface Connection {
  proxy?: string;
  proxy_env?: string;
  ca_file?: string;
  cert_file?: string;
  key_file?: string;
}

export interface ReplicationSettings {
  global_ceiling: number;
  scope_cap: number;
  idle_seconds: number;
  burst_runs_per_minute: number;
  burst_seconds: number;
}

/** config.yaml, with every default filled in. */
export interface Settings {
  slack: Connection & { channel: string };
  linear: Connection;
  /** The base URL of Temporal's UI, with no slash at the end. */
  ui_url?: string;
  replication: ReplicationSettings;
  coverage: { ignore: IgnoredRule[] };
}

export const DEFAULT_SETTINGS: Settings = {
  slack: { channel: '#security-team' },
  linear: {},
  coverage: { ignore: [] },
  replication: { global_ceiling: 16, scope_cap: 4, idle_seconds: 300, burst_runs_per_minute: 3, burst_seconds: 120 },
};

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

const ignoredRule = z.strictObject({
  rule: text().describe("The rule's name."),
  group: text().optional().describe('Only in this group.'),
  code: text().optional().describe('Only this problem of a scan.'),
  reason: text({ max: 500 }).describe('Why it is left out.'),
});

/** A list, or a map from each rule's name to its reason. */
const ignoredRules = z.preprocess((value) => {
  if (!isFields(value)) return value;
  return 'rule' in value ? [value] : Object.entries(value).map(([rule, reason]) => ({ rule, reason }));
}, z.array(ignoredRule));

export const settingsSchema = z.strictObject({
  slack: z
    .strictObject({
      channel: text({ max: 200 })
        .optional()
        .describe("Where runs are announced. Default: '#security-team', with the quotes."),
      ...routeFields,
    })
    .superRefine(checkEndpoint)
    .optional()
    .describe('For announcements.'),
  linear: z.strictObject(routeFields).superRefine(checkEndpoint).optional().describe('For tickets.'),
  ui_url: uiUrl.optional().describe("The base URL of Temporal's UI, for links to a run."),
  coverage: z
    .strictObject({ ignore: ignoredRules.nullish().describe('Rules to leave out.') })
    .nullish()
    .describe('For scan and coverage.'),
  replication: z
    .strictObject({
      global_ceiling: integer({ max: 1000 }).describe('Clones in all. Default: 16.'),
      scope_cap: integer({ max: 1000 }).describe('Clones in one scope. Default: 4.'),
      idle_seconds: duration().describe('An idle scope loses its clones after this. Default: 300.'),
      burst_runs_per_minute: integer({ max: 10_000 }).describe('A squad above this rate gets an observer. Default: 3.'),
      burst_seconds: duration().describe('How long that rate must last. Default: 120.'),
    })
    .partial()
    .optional()
    .describe('Limits on clones.'),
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
}).load;

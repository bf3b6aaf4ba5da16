import * as z from 'zod';
import { DEFAULT_SETTINGS, type Settings } from '../../domain/settings.js';
import type { Root } from '../root.js';
import { check, topLevel } from './check.js';
import { duration, field, integer, text } from './fields.js';
import { byLine, type Problem } from './problem.js';
import { type YamlFile, yamlLoader } from './yaml-file.js';

export interface LoadedSettings {
  /** The defaults, if there is any problem. */
  settings: Settings;
  problems: Problem[];
}

function webAddress(expected: string, allows: (url: URL) => boolean): z.ZodType<string> {
  const read = (value: unknown): string | undefined => {
    const url = typeof value === 'string' && URL.canParse(value) ? new URL(value) : undefined;
    return url && /^https?:$/.test(url.protocol) && allows(url) ? url.href.replace(/\/$/, '') : undefined;
  };
  return field(`a URL that starts with http:// or https://${expected}`, read, { type: 'string' });
}

const path = text().optional();
const connection = { proxy: webAddress('', () => true).optional(), ca_file: path, cert_file: path, key_file: path };
const hasWholePair = (keys: { cert_file?: string; key_file?: string }): boolean => !keys.cert_file === !keys.key_file;
const PAIR = 'must have both cert_file and key_file, or neither';

const settingsSchema = z.strictObject({
  slack: z
    .strictObject({ channel: text({ max: 200 }).optional(), ...connection })
    .refine(hasWholePair, PAIR)
    .optional(),
  linear: z.strictObject(connection).refine(hasWholePair, PAIR).optional(),
  // This address is shown to people, so it may hold no secret.
  ui_url: webAddress(
    ', with no password, query or fragment',
    (url) => url.href === `${url.origin}${url.pathname}`,
  ).optional(),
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
  const { slack, replication, ...rest } = checked.value;
  const settings = {
    ...DEFAULT_SETTINGS,
    ...rest,
    slack: { ...DEFAULT_SETTINGS.slack, ...slack },
    replication: { ...DEFAULT_SETTINGS.replication, ...replication },
  };
  return { settings, problems };
}

export const loadSettings: (root: Root) => LoadedSettings = yamlLoader<LoadedSettings>({
  path: (root) => root.config,
  read: readSettings,
  unusable: (problem) => ({ settings: DEFAULT_SETTINGS, problems: [problem] }),
});

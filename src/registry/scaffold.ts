// This module writes the files of a new root for `smith init`, with the JSON Schema that editors check a registry by.
// It overwrites none.

import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import type { ClaimKeys } from '../claims/claims.js';
import { createFile } from '../platform/files.js';
import { packagePath } from '../platform/own-folders.js';
import { fromRoot, type Root, rootAt } from '../platform/root.js';
import { errorCode, misuse } from '../shared/errors.js';
import { typeOf } from '../sources/source-kind.js';
import { ALERT_SOURCES } from '../sources/source-kinds.js';
import { type Entry, entrySchema, OWN_KEYS } from './target-schema.js';

const GROUPING = ALERT_SOURCES.filter((kind) => kind.groupsAlerts).map(typeOf);

/** A claim describes its own keys. */
const DESCRIPTIONS: Record<Exclude<keyof Entry, keyof ClaimKeys>, string> = {
  id: 'A unique name of 2 to 49 lower-case letters, digits and dashes.',
  system: 'Its kind, such as proxy or mesh. Never a secrets manager.',
  env: 'A prod fault needs a staging_twin.',
  enabled: 'Only the boolean true lets it run.',
  owner: 'The team that gets its findings.',
  owner_signoff: "The owner's consent. Only the boolean true counts.",
  hypothesis: 'What should happen under the fault.',
  blast_radius: 'Above trivial, each run needs an approval.',
  fault: 'A built-in fault, in place of inject, restore and fault_check.',
  drill: 'A marked alert or harmless events, in place of a fault.',
  harmless: 'Must be true for a request or log drill.',
  inject: 'Causes the fault. It runs at most once.',
  restore: 'Undoes the fault. It must be safe to run twice, and when inject never ran.',
  fault_check: 'Exits 0 while the fault is in effect, and 1 when not.',
  files: 'What its programs read, to be pinned with them. Default: a guess.',
  snapshot_source: 'The JSON behind named probes and snapshot alerts.',
  rule_source: "Who evaluates its rule. Default: its probe's Prometheus.",
  max_duration_seconds: 'The longest that the fault may last. Above both SLAs and min_hold_seconds.',
  staging_twin: 'The staging target that must pass first.',
  baseline_samples: 'Healthy samples needed before the fault and after it. Default: 3.',
  poll_interval_seconds: 'How often the probe and alerts are read. Default: 10.',
  late_grace_seconds: 'How long to watch past an SLA, to tell late from never. Default: half the larger SLA.',
  restore_timeout_seconds: 'Time to restore, and as much again to confirm. Default: 300.',
  failsafe_seconds: 'The failsafe restores once the worker is silent this long. Default: 10.',
  host_independent: "Whether the actions work from any worker's host. Default: false.",
  zone: 'The zone whose host runs it. Default: none.',
  max_sample_age_seconds: 'An older sample is unknown. Default: 120.',
  cooldown_seconds: `Least time between injections. Default: 0, or 360 with any of ${GROUPING.join(', ')}.`,
  business_hours_only: 'Keeps runs to business hours. Default: true.',
  timezone: 'For business hours, blackouts and the schedule. Default: America/New_York.',
  business_hours: 'When runs may start. Hours past midnight count for the day that they start on.',
  approval_timeout_seconds: 'No answer in this time is a decline. Default: 3600.',
  approvers: 'Who may approve a run, other than its requester. Default: anyone.',
  signed_approval: 'Whether two people must sign each run. Default: false.',
  tags: 'Groups for "smith run --tag".',
  staging_pass_max_age_days: "The twin's latest result must be a PASS this fresh, of its present definition.",
  project: 'The scope that clones watch it under. Default: system.',
  network_path: 'Also routes a broken failover to network security. Default: true for a mesh.',
  attested_control:
    'The controls that it is evidence for, such as [PCI DSS 10.7.2, DORA 10(1)]. none cancels a default.',
  schedule: 'When to run unattended. Apply a change with "smith schedule sync".',
  retest_days: 'How long a PASS lasts. Default: 90.',
};

type Schema = z.core.JSONSchema.JSONSchema;

function keySchemas(): [string, Schema][] {
  const { properties = {} } = z.toJSONSchema(entrySchema, { io: 'input', unrepresentable: 'any' });
  return Object.entries(properties).map(([key, property]) => {
    const { description: own, ...schema } = property as Schema;
    const description = own ?? DESCRIPTIONS[key as keyof typeof DESCRIPTIONS];
    const forms = schema.type === 'array' ? { anyOf: [schema.items as Schema, schema] } : schema;
    return [key, { description, ...forms }];
  });
}

/** A JSON Schema of registry.yaml, with which editors complete keys. `smith validate` checks more than it can. */
export function registryJsonSchema(): Schema {
  const keys = keySchemas();
  const mappingOf = (included: [string, Schema][]): Schema => ({
    type: 'object',
    properties: Object.fromEntries(included.map(([key]) => [key, { $ref: `#/definitions/${key}` }])),
    additionalProperties: false,
  });
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: "Smith's registry",
    type: 'object',
    properties: {
      version: { const: 1 },
      defaults: mappingOf(keys.filter(([key]) => !OWN_KEYS.includes(key))),
      // Any other key may come from the defaults.
      targets: { anyOf: [{ type: 'array', items: { ...mappingOf(keys), required: ['id'] } }, { type: 'null' }] },
    },
    patternProperties: { '^(x-|[._])': {} },
    additionalProperties: false,
    definitions: Object.fromEntries(keys),
  };
}

const SCHEMA_FILE = 'registry.schema.json';
const IGNORED = ['.local/', '.inflight', '.*.tmp'];

/** Paths from the root. */
export interface Scaffold {
  created: string[];
  kept: string[];
}

function makeHome(root: Root): void {
  try {
    mkdirSync(root.home, { recursive: true });
  } catch (error) {
    if (errorCode(error) !== 'ENOTDIR' && errorCode(error) !== 'EEXIST') throw error;
    throw misuse(`A file is in the way of the folder ${root.home}. Move it, or use another --root.`);
  }
}

/** Writes each file of a new root that is not there yet. The templates are the package's own root. */
export function scaffold(root: Root): Scaffold {
  const templates = rootAt(packagePath());
  const files: [path: string, text: string][] = [
    [root.readme, readFileSync(templates.readme, 'utf8')],
    [root.registry, `# yaml-language-server: $schema=${SCHEMA_FILE}\n${readFileSync(templates.registry, 'utf8')}`],
    [root.blackout, readFileSync(templates.blackout, 'utf8')],
    [join(root.home, SCHEMA_FILE), `${JSON.stringify(registryJsonSchema(), null, 2)}\n`],
    [root.installation, `${randomUUID()}\n`],
    [join(root.home, '.gitignore'), `${IGNORED.join('\n')}\n`],
  ];
  makeHome(root);
  const result: Scaffold = { created: [], kept: [] };
  for (const [path, text] of files) result[createFile(path, text) ? 'created' : 'kept'].push(fromRoot(root, path));
  return result;
}

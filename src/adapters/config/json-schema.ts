// This module describes the registry as a JSON Schema, with which editors complete and explain its keys.
import * as z from 'zod';
import { type Entry, entrySchema, OWN_KEYS } from './target-schema.js';

const DESCRIPTIONS: Record<keyof Entry, string> = {
  id: 'The name that commands use. Lower-case letters, digits and dashes; unique.',
  system: 'What kind of thing this is, such as proxy or mesh. Never a secrets manager.',
  env: 'staging or prod. A prod target needs a staging_twin.',
  enabled: 'Only the boolean true lets this target run.',
  owner: 'The team that answers for it and gets its findings.',
  owner_signoff: 'Only the boolean true counts. The owner sets it, in a reviewed change.',
  hypothesis: 'What should happen under the fault, in one sentence.',
  blast_radius: 'Anything above trivial needs an approval for each run.',
  fault: 'A built-in fault, in place of inject, restore and fault_check. "smith faults" lists them.',
  inject: 'The action that causes the fault. It runs at most once, with no shell.',
  restore: 'The action that undoes the fault. It must be safe to run twice, and when inject never ran.',
  fault_check: 'An action that exits 0 while the fault is in effect and 1 when it is not.',
  snapshot_source: 'Where named probes and the snapshot alert source are read from.',
  probe: 'What the monitoring says of the touched part: a name in the snapshot, or a monitoring source.',
  service_probe: 'The whole service, as its users see it. The failsafe restores when it fails.',
  must_deny: 'One request or a list, which must be seen to be denied, before the fault and under it.',
  alert_source: 'Where the alert must appear. With a list, each must show it in time.',
  expects_failover: 'Whether the service is claimed to stay up under the fault.',
  detect_sla_seconds: 'How soon the probe must turn.',
  alert_sla_seconds: 'How soon the alert must fire.',
  resolve_sla_seconds: 'How soon after the restore the alert must clear. Default: no such claim.',
  max_duration_seconds: 'The longest that the fault may last. Above both SLAs, and at most 24 hours.',
  staging_twin: 'For prod: the staging target that must have passed first.',
  baseline_samples: 'Healthy samples needed before the fault and after it. Default: 3.',
  poll_interval_seconds: 'How often the probe and alerts are read. Default: 10.',
  service_poll_interval_seconds: 'How often service_probe and must_deny are read. Default: 1, or a shorter poll.',
  abort_threshold: 'The service status that trips the failsafe. Default: degraded.',
  failover_tolerance_seconds: 'How long the service may stay at the abort threshold. Default: 0.',
  late_grace_seconds: 'How long to watch past an SLA, to tell late from never. Default: half the larger SLA.',
  min_hold_seconds: 'Keep the fault at least this long. Default: 0.',
  restore_timeout_seconds: 'Time for the attempts at restore, and as much again to confirm it. Default: 300.',
  failsafe_seconds: 'How long after the last sign of a worker the failsafe restores. Default: 10.',
  host_independent: "Whether the actions work from any worker's host. Default: false.",
  max_sample_age_seconds: 'An older sample is unknown. Default: 120.',
  cooldown_seconds: 'Least time between injections. Default: 0, or 360 with a Slack or PagerDuty source.',
  business_hours_only: 'Whether runs start only in business hours. Default: true.',
  timezone: 'The IANA zone of business hours, blackouts and the schedule. Default: America/New_York.',
  business_hours: 'Default: Monday to Friday, 09:00 to 17:00.',
  approval_timeout_seconds: 'No answer in this time is a decline. Default: 3600.',
  approvers: 'Who may approve a run, other than its requester. Default: anyone.',
  signed_approval: 'Whether two people sign each run, with keys that allowed_signers lists. Default: false.',
  tags: 'Names for groups of targets, which "smith run --tag" runs as a game day.',
  staging_pass_max_age_days: "When set, the twin's latest result must be a PASS this fresh.",
  project: 'The scope that clones watch it under. Default: system.',
  network_path: 'Whether a broken failover is also routed to switch. Default: true for a mesh.',
  attested_control: 'The control that this is evidence for. Its findings are also routed to keymaker.',
  schedule: 'When to run unattended. Apply a change with "smith schedule sync".',
  retest_days: 'How long a PASS lasts before "smith due" lists the target. Default: 90.',
};

type Schema = z.core.JSONSchema.JSONSchema;

function keySchemas(): [string, Schema][] {
  const { properties = {} } = z.toJSONSchema(entrySchema, { io: 'input', unrepresentable: 'any' });
  return Object.entries(DESCRIPTIONS).map(([key, description]) => {
    const schema = properties[key] as Schema;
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

// This module puts a new entry together. A key comes from `--key`, else from what was read or given, else from the
// registry's defaults. Only then does Smith assume a value, and it lists each one for the owner to check.
import type { Line } from '../adapters/config/entry-text.js';
import { duration, flag } from '../adapters/config/fields.js';
import { environment } from '../adapters/config/target-schema.js';
import { isSecretsManager } from '../domain/hard-deny.js';
import type { Fields } from '../domain/json.js';
import { type ChosenAlert, mayBeShown } from './alerts.js';
import type { Server } from './monitoring.js';
import { merged } from './request.js';
import { type Intervals, maxDurationFor, samplingLines, slaLines } from './timing.js';

export interface Enrolment {
  id: string;
  owner: string | undefined;
  service: string | undefined;
  fault: Fields;
  prometheus: Server;
  alertmanager: Server;
  alert: ChosenAlert;
  intervals: Intervals;
  /** What `--key` sets. */
  keys: Fields;
  defaults: Fields;
}

export interface DraftEntry {
  lines: Line[];
  /** Those of the lines whose value is Smith's assumption. */
  assumed: Line[];
}

function assumptions({ id, alert, fault, keys, defaults }: Enrolment): Line[] {
  const { job = '' } = alert.series;
  // The hard deny reads `system`, so a guess at it must not hide a secrets manager.
  const denied = [job, id, alert.rule.name].find(isSecretsManager);
  const isStaging = environment.safeParse(keys.env ?? defaults.env).data !== 'prod';
  const states = (key: string): boolean => key in keys || key in defaults;
  const lines: Line[] = [
    { key: 'system', value: denied ?? (mayBeShown(job) ? job : fault.type), comment: 'What kind of thing it is.' },
    { key: 'env', value: 'staging', comment: 'A prod target needs a staging_twin that has passed.' },
    {
      key: 'blast_radius',
      value: isStaging ? (states('approvers') ? 'low' : 'trivial') : 'high',
      comment: 'The harm if failover does not hold. All but trivial need an approval for each run.',
    },
    { key: 'expects_failover', value: true, comment: 'Whether the service is claimed to stay up.' },
  ];
  // With no schedule, a person starts each run and is there to watch it.
  if (isStaging && !states('business_hours') && !states('schedule')) {
    const comment = 'It may run at any hour. Remove this line to keep it to business hours.';
    lines.push({ key: 'business_hours_only', value: false, comment });
  }
  return lines.filter(({ key }) => !(key in keys) && (!(key in defaults) || (key === 'system' && denied)));
}

export function composeEntry(enrolment: Enrolment): DraftEntry {
  const { id, owner, service, fault, prometheus, alertmanager, alert, intervals, keys, defaults } = enrolment;
  const assumed = assumptions(enrolment);
  const slas = slaLines(intervals);
  const longestSla = Math.max(...slas.map(({ key, value }) => duration().safeParse(keys[key] ?? value).data ?? 0));
  const claimsFailover = flag().safeParse(keys.expects_failover ?? defaults.expects_failover).data ?? true;
  const denial = (keys.must_deny ?? defaults.must_deny) ? ' No request that must be denied gets through.' : '';
  const { name } = alert.rule;
  const lines: Line[] = [
    { key: 'id', value: id },
    { key: 'enabled', value: false, comment: 'Nothing runs until people set both of these to true.' },
    { key: 'owner_signoff', value: false },
    ...(owner ? [{ key: 'owner', value: owner }] : []),
    {
      key: 'hypothesis',
      value: `Under the fault, Prometheus sees it and ${name} fires${claimsFailover ? ', while users notice nothing' : ''}.${denial}`,
    },
    ...assumed,
    { key: 'fault', value: fault },
    {
      key: 'probe',
      value: { type: 'prometheus', ...prometheus.settings, down_when: alert.expression },
      comment: `The expression of ${name}, for the one series that the fault hits.`,
    },
    ...(service
      ? [
          {
            key: 'service_probe',
            value: { type: 'http', url: service },
            comment: 'If this fails, Smith restores at once.',
          },
        ]
      : []),
    {
      key: 'alert_source',
      value: { type: 'alertmanager', ...alertmanager.settings, match: alert.match },
      comment: 'Only an alert with all of these labels counts.',
    },
    ...slas,
    { key: 'max_duration_seconds', value: maxDurationFor(longestSla) },
    ...samplingLines(intervals).filter(({ key }) => !(key in defaults)),
  ];
  const withKey = (line: Line): Line =>
    line.key in keys ? { key: line.key, value: merged(line.value, keys[line.key]) } : line;
  const added = Object.keys(keys).filter((key) => !lines.some((line) => line.key === key));
  return { lines: [...lines.map(withKey), ...added.map((key) => ({ key, value: keys[key] }))], assumed };
}

// This module lists every kind of source by what it can be used for, and gives the schema of each key that names one.

import * as z from 'zod';
import { oneOf, text } from '../platform/yaml/fields.js';
import type { ProbeSpec, SourceSpec } from '../shared/target.js';
import { alertmanager } from './alertmanager/alert-source.js';
import { datadogAlerts, datadogProbe, datadogServiceProbe } from './datadog.js';
import { commandCheck, httpCheck, tcpCheck } from './direct.js';
import { email } from './email.js';
import { commandDenial, type DenialKind, httpDenial, tcpDenial } from './must-deny.js';
import { elasticsearch, opensearch } from './opensearch.js';
import { pagerduty } from './pagerduty.js';
import { person } from './person.js';
import { prometheus } from './prometheus/probe.js';
import { slackHistory } from './slack.js';
import { commandAlerts, SNAPSHOT_SCHEMAS, snapshotAlerts } from './snapshot.js';
import { type AlertKind, findKind, type KindSchema, type ProbeKind } from './source-kind.js';
import { splunk } from './splunk.js';
import { webhook } from './webhook.js';

export const MONITORING_PROBES: ProbeKind[] = [prometheus, datadogProbe];
export const SERVICE_PROBES: ProbeKind[] = [prometheus, datadogServiceProbe, httpCheck, tcpCheck, commandCheck];
export const DENIAL_CHECKS: DenialKind[] = [httpDenial, tcpDenial, commandDenial];

export const ALERT_SOURCES: AlertKind[] = [
  snapshotAlerts,
  alertmanager,
  slackHistory,
  opensearch,
  elasticsearch,
  splunk,
  pagerduty,
  webhook,
  email,
  datadogAlerts,
  commandAlerts,
  person,
];

export const alertKindOf = (spec: SourceSpec): AlertKind | undefined => findKind(ALERT_SOURCES, spec);
export const isDirectCheck = (type: string): boolean => findKind(SERVICE_PROBES, { type })?.isDirect === true;

const schemasOf = (kinds: { schema: KindSchema }[]): KindSchema[] => kinds.map((kind) => kind.schema);

export const snapshotSourceSchema = oneOf<SourceSpec>(SNAPSHOT_SCHEMAS);
export const mustDenySchema = oneOf(schemasOf(DENIAL_CHECKS));
export const alertSourceSchema = oneOf(schemasOf(ALERT_SOURCES));
export const serviceProbeSchema: z.ZodType<ProbeSpec> = z.union([text(), oneOf(schemasOf(SERVICE_PROBES))]);
export const monitoringProbeSchema: z.ZodType<ProbeSpec> = z.union([
  text(),
  oneOf(schemasOf(MONITORING_PROBES), ". A check of Smith's own proves nothing about the monitoring"),
]);

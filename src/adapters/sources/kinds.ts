// This module lists every kind of source by what it can be used for, so that the schema and the readers agree.
import type { AlertKind } from './alert-kind.js';
import { alertmanager } from './alertmanager.js';
import { datadogAlerts } from './datadog-alerts.js';
import { datadogProbe, datadogServiceProbe } from './datadog.js';
import { httpDenial } from './denial-http.js';
import { commandDenial, tcpDenial } from './denial-kinds.js';
import type { DenialKind } from './denial.js';
import { commandCheck, httpCheck, tcpCheck } from './direct.js';
import type { ProbeKind } from './kind.js';
import { elasticsearch, opensearch } from './opensearch.js';
import { pagerduty } from './pagerduty.js';
import { prometheus } from './prometheus.js';
import { slackHistory } from './slack-history.js';
import { commandAlerts, snapshotAlerts } from './snapshot-alerts.js';
import { splunk } from './splunk.js';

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
  datadogAlerts,
  commandAlerts,
];

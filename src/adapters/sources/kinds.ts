import { alertmanager } from './alertmanager.js';
import { commandCheck, httpCheck, httpDenial, tcpCheck, tcpDenial } from './direct.js';
import type { AlertKind, ProbeKind } from './kind.js';
import { prometheus } from './prometheus.js';
import { commandAlerts, snapshotAlerts } from './snapshot-alerts.js';

export const MONITORING_PROBES: ProbeKind[] = [prometheus];
export const SERVICE_PROBES: ProbeKind[] = [...MONITORING_PROBES, httpCheck, tcpCheck, commandCheck];
export const DENIAL_CHECKS: ProbeKind[] = [httpDenial, tcpDenial];
export const ALERT_SOURCES: AlertKind[] = [snapshotAlerts, alertmanager, commandAlerts];

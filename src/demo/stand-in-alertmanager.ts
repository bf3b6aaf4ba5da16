// This module is the demo's stand-in for Alertmanager. It takes alerts, routes them by severity, and writes each page
// to a file, as a webhook's receiver would.

import { appendFileSync, writeFileSync } from 'node:fs';
import * as z from 'zod';
import { iso } from '../shared/text.js';
import { serveJson } from './json-server.js';
import { PAGES_FILE, type Plan } from './service-control.js';
import { kept, keyOf } from './small-promql.js';

const GROUP_BY = ['alertname', 'node'];
const PAGING = { receiver: 'on-call', match: { severity: 'page' } };
const CONFIGURATION = {
  route: { receiver: 'discard', group_by: GROUP_BY, group_wait: '0s', routes: [PAGING] },
  receivers: [{ name: 'discard' }, { name: PAGING.receiver, webhook_configs: [{ url: '<secret>' }] }],
};

const texts = z.record(z.string(), z.string());
const alertShape = z.object({
  labels: texts,
  annotations: texts.default({}),
  startsAt: z.string(),
  endsAt: z.string(),
});
export type PostedAlert = z.output<typeof alertShape>;

const receiverOf = ({ labels }: PostedAlert): string =>
  labels.severity === PAGING.match.severity ? PAGING.receiver : CONFIGURATION.route.receiver;

const isActive = (alert: PostedAlert | undefined): boolean => Date.parse(alert?.endsAt ?? '') > Date.now();

export function serveAlertmanager(plan: Plan): void {
  const uptime = iso(Date.now());
  const alerts = new Map<string, PostedAlert>();
  writeFileSync(PAGES_FILE, '');

  function take(alert: PostedAlert): void {
    const isNew = isActive(alert) && !isActive(alerts.get(keyOf(alert.labels)));
    alerts.set(keyOf(alert.labels), alert);
    const notice = { receiver: receiverOf(alert), status: 'firing', alerts: [{ status: 'firing', ...alert }] };
    if (isNew && notice.receiver === PAGING.receiver) appendFileSync(PAGES_FILE, `${JSON.stringify(notice)}\n`);
  }

  serveJson(plan.ports.alertmanager, ({ pathname, searchParams }, posted) => {
    if (posted) z.array(alertShape).parse(posted).forEach(take);
    const fits = ({ labels }: PostedAlert): boolean =>
      searchParams
        .getAll('filter')
        .every((filter) => Object.entries(labels).some(([k, v]) => filter === `${k}="${v}"`));
    const listed = [...alerts.values()]
      .filter((alert) => isActive(alert) && fits(alert))
      .map((alert) => ({ ...alert, receivers: [{ name: receiverOf(alert) }], status: { state: 'active' } }));
    return {
      '/api/v2/status': { uptime, config: { original: JSON.stringify(CONFIGURATION) } },
      '/api/v2/silences': [],
      '/api/v2/alerts': listed,
      // No two of the demo's alerts share these labels.
      '/api/v2/alerts/groups': listed.map((alert) => ({
        labels: kept(alert.labels, { isKept: true, labels: GROUP_BY }),
        receiver: alert.receivers[0],
        alerts: [alert],
      })),
    }[pathname];
  });
}

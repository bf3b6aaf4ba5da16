// This module serves Prometheus metrics about runs, so that a stuck fault or an ageing proof can raise an alert.
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { Counter, Gauge, Registry } from 'prom-client';
import type { RecordFile } from '../evidence/records.js';
import { isProof } from '../evidence/standing.js';
import { trustedRecords } from '../evidence/trust.js';
import { listUnrecovered } from '../evidence/unrecovered.js';
import { isKillSwitchEngaged } from '../journal/kill-switch.js';
import { readInflight } from '../journal/run-folders.js';
import type { Root } from '../platform/root.js';
import { misuse } from '../shared/errors.js';

/** Each new record adds an audit line, so the records are read again only when that log has changed. */
function recordReader(root: Root): () => RecordFile[] {
  let records: RecordFile[] = [];
  let auditSize = -1;
  return () => {
    const size = statSync(root.audit, { throwIfNoEntry: false })?.size ?? 0;
    if (size !== auditSize) [records, auditSize] = [trustedRecords(root).records, size];
    return records;
  };
}

/** Read from the root at each scrape, so the figures survive restarts and count what the failsafe recorded. */
function collect(root: Root, records: RecordFile[]): Registry {
  const registry = new Registry();
  const registers = [registry];
  const gauge = (name: string, help: string, value: number): void => new Gauge({ name, help, registers }).set(value);
  gauge('smith_fault_live', '1 while a fault may be live.', readInflight(root) ? 1 : 0);
  gauge('smith_kill_switch_engaged', '1 while the kill switch is engaged.', isKillSwitchEngaged(root) ? 1 : 0);
  gauge('smith_unrecovered_runs', 'Runs whose recovery is not confirmed.', listUnrecovered(root).length);

  const runs = new Counter({
    name: 'smith_runs_total',
    help: 'Recorded runs.',
    labelNames: ['target', 'verdict'],
    registers,
  });
  const lastPass = new Gauge({
    name: 'smith_last_pass_timestamp_seconds',
    help: 'When the last PASS with recovery confirmed began.',
    labelNames: ['target'],
    registers,
  });
  for (const { record } of records) {
    const { target, verdict } = record;
    runs.inc({ target, verdict });
    if (isProof(record)) lastPass.set({ target }, Date.parse(record.timestamp) / 1000);
  }
  return registry;
}

export async function serveMetrics(root: Root, port: number, host: string): Promise<Server> {
  const readRecords = recordReader(root);
  const server = createServer((request, response) => {
    if (request.url?.split('?')[0] !== '/metrics') return void response.writeHead(404).end();
    Promise.resolve()
      .then(() => collect(root, readRecords()).metrics())
      .then(
        (text) => response.writeHead(200, { 'content-type': Registry.PROMETHEUS_CONTENT_TYPE }).end(text),
        () => response.writeHead(500).end(),
      );
  });
  await once(server.listen(port, host), 'listening').catch(() => {
    throw misuse(
      `Metrics cannot be served on port ${port}. Choose another with --metrics-port, or check --metrics-host.`,
    );
  });
  return server;
}

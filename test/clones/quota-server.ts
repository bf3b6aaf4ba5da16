import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { createClones } from '../../src/activities/clone-quota.js';
import { askQuota } from '../../src/clones/quota-client.js';
import type { QuotaRequest } from '../../src/clones/quota-messages.js';
import type { Policy } from '../../src/clones/quota-state.js';
import type { Role, Scope } from '../../src/clones/roles.js';
import type { RunEvent } from '../../src/clones/run-events.js';
import { readAudit } from '../../src/evidence/audit-log.js';
import { rootAt } from '../../src/platform/root.js';
import { type DevServer, startDevServer } from '../../src/platform/temporal/dev-server.js';
import { findTemporal } from '../../src/platform/temporal/temporal-program.js';
import { quotaId } from '../../src/shared/protocol.js';
import { until } from '../support/wait.js';

/** Target `node-N` belongs to squad `team-N` and project `app-N`. */
export const registryOf = (numbers: number[]): string =>
  JSON.stringify({
    version: 1,
    targets: numbers.map((n) => ({
      id: `node-${n}`,
      owner: `team-${n}`,
      project: `app-${n}`,
      system: 'proxy',
      env: 'staging',
      enabled: true,
      owner_signoff: true,
      hypothesis: 'Its probe turns.',
      blast_radius: 'trivial',
      inject: { name: 'stop', run: ['true'] },
      restore: { name: 'start', run: ['true'] },
      snapshot_source: { type: 'file', path: 'health.json' },
      probe: `node-${n}`,
      service_probe: 'service',
      alert_source: { type: 'snapshot' },
      expects_failover: false,
      poll_interval_seconds: 0.5,
      business_hours_only: false,
      detect_sla_seconds: 5,
      alert_sla_seconds: 5,
      max_duration_seconds: 20,
    })),
  });

export const spawnOn = (scope: Scope | 'global'): QuotaRequest => ({
  request: 'spawn',
  scope,
  role: 'observer',
  by: 'operator',
});

/** One real server for the file. Each call of the result gives a test its own root, task queue and worker. */
export function useQuotaServer() {
  let server: DevServer;
  let client: Client;
  let connection: NativeConnection;
  let queues = 0;

  beforeAll(async () => {
    // The SDK's details can be a whole history.
    const logger = new DefaultLogger('ERROR', ({ message }) => console.error(message));
    Runtime.install({ logger, telemetryOptions: { logging: { filter: 'ERROR', forward: {} } } });
    server = await startDevServer({ program: await findTemporal(), ui: false });
    client = new Client({ connection: await Connection.connect({ address: server.address }), identity: 'test' });
    connection = await NativeConnection.connect({ address: server.address });
  });
  afterAll(async () => {
    await Promise.allSettled([client?.connection.close(), connection?.close()]);
    await server?.stop();
  });

  return async function startQuota(replication: Partial<Policy> = {}) {
    const root = rootAt(mkdtempSync(join(tmpdir(), 'smith-clones-')));
    mkdirSync(root.home, { recursive: true });
    writeFileSync(root.registry, registryOf([0, 1, 2, 3, 4]));
    writeFileSync(root.config, JSON.stringify({ replication }));

    const queue = `queue${++queues}`;
    const clones = createClones({ root, client, queue });
    const workflowBundle = { codePath: 'dist/workflows.js' };
    const worker = await Worker.create({
      connection,
      taskQueue: queue,
      identity: 'test',
      workflowBundle,
      activities: clones.activities,
    });
    await clones.start();
    const running = worker.run();
    onTestFinished(async () => {
      worker.shutdown();
      await running;
      rmSync(root.dir, { recursive: true, force: true });
    });

    const ask = (request: QuotaRequest) => askQuota(client, queue, request, 240_000);
    const lines = (event: string) => readAudit(root).lines.filter((line) => line.event === event);
    return {
      root,
      client,
      queue,
      clones,
      ask,
      lines,
      quota: client.workflow.getHandle(quotaId(queue)),

      async spawn(scope: Scope, role: Role = 'observer'): Promise<string> {
        const reply = await ask({ request: 'spawn', scope, role, by: 'operator' });
        if (reply.outcome !== 'spawned') throw new Error(JSON.stringify(reply));
        return reply.clone.id;
      },

      async list() {
        const reply = await ask({ request: 'list' });
        if (reply.outcome !== 'listed') throw new Error(JSON.stringify(reply));
        return reply;
      },

      /** Publishes events, and waits until every clone has worked through them. */
      async feed(...events: RunEvent[]): Promise<void> {
        events.forEach((event) => clones.publish(event));
        await clones.drain(60_000);
      },

      /** Waits for a clone's teardown line, and gives its reason and what became of the workflow. */
      async fateOf(id: unknown): Promise<string> {
        const line = await until(`the teardown of ${id}`, () =>
          lines('clone_teardown').find(({ clone }) => clone === id),
        );
        return `${line.reason} ${(await client.workflow.getHandle(String(id)).describe()).status.name}`;
      },
    };
  };
}

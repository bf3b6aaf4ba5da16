// This module is how anything at control asks a zone. Each call is one short workflow, whose one activity goes to the
// zone's queue. Any folder may import it, and it loads Temporal's client only once a zone is asked.

import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import manifest from '../../package.json' with { type: 'json' };
import type { Connected } from '../client.js';
import { scriptsReader } from '../faults/scripts/pinned-scripts.js';
import { systemClock } from '../platform/clock.js';
import { orNothing, readOwnJson, replaceFile } from '../platform/files.js';
import { localFolder, type Root } from '../platform/root.js';
import { findEngine } from '../platform/temporal/locate.js';
import { entryHash } from '../registry/definition.js';
import { loadRegistry } from '../registry/registry.js';
import { CONTROL_NAME } from '../registry/target-schema.js';
import { SmithError } from '../shared/errors.js';
import { WORKFLOW_TASK_TIMEOUT, ZONE_CALL } from '../shared/protocol.js';
import type { Target } from '../shared/target.js';
import { iso } from '../shared/text.js';
import { type Ask, caller, type Carrier, type End, type Entries, type Subject, type Topic } from './calls.js';
import { keysOf } from './keys.js';

/** These wait for the zone's own servers or actions, and the zone keeps their deadlines. */
const SLOW: Topic[] = ['recover', 'doctor', 'scan', 'rules'];
const LIMIT_MS = { slow: 2 * 3_600_000, quick: 60_000 };

export const subjectOf = (root: Root, target: Target): Subject => ({
  target: target.id,
  entry_hash: entryHash(target),
  script_digests: scriptsReader(root)(target).shownDigests.toSorted(),
});

export const targetsOf = (root: Root, zone: string): Target[] =>
  loadRegistry(root).targets.filter((target) => target.zone === zone);

export const entriesOf = (root: Root, zone: string): Entries =>
  Object.fromEntries(targetsOf(root, zone).map((target) => [target.id, entryHash(target)]));

/** The ids whose entries are not the same on both sides. */
export const differing = (ours: Entries, theirs: Entries): string[] =>
  Object.keys({ ...ours, ...theirs }).filter((id) => ours[id] !== theirs[id]);

export const endOf = (root: Root, zone: string, side: 'control' | 'zone'): End => ({
  zone,
  version: manifest.version,
  clock: systemClock,
  keys: () => (side === 'zone' ? keysOf(root, zone, CONTROL_NAME) : keysOf(root, CONTROL_NAME, zone)),
});

async function connectWithWorker(root: Root): Promise<Connected> {
  const engine = await findEngine(root);
  if (!engine)
    throw new SmithError(
      'A zone is reached through a Temporal that both hosts share. Set TEMPORAL_ADDRESS, and start "smith worker" at control.',
    );
  const { connectTo, requireWorker } = await import('../client.js');
  const connected = await connectTo(engine);
  await requireWorker(connected).catch(async (error: unknown) => {
    await connected.close();
    throw error;
  });
  return connected;
}

/** One for each root, whatever the number of its zones. While idle, it does not keep the process alive. */
const connections = new Map<string, Promise<Connected>>();
let lent: Connected | undefined;

/** A worker lends its own, and need not ask whether a worker answers. */
export function callZonesOver(connected: Connected): void {
  lent = connected;
}

function connectedTo(root: Root): Promise<Connected> {
  if (lent) return Promise.resolve(lent);
  const connection =
    connections.get(root.dir) ??
    connectWithWorker(root).catch((error: unknown) => {
      connections.delete(root.dir);
      throw error;
    });
  connections.set(root.dir, connection);
  return connection;
}

const carrierTo =
  (root: Root, zone: string): Carrier =>
  async (call, topic) => {
    const { client, queue } = await connectedTo(root);
    const limitMs = SLOW.includes(topic) ? LIMIT_MS.slow : LIMIT_MS.quick;
    const over = new AbortController();
    const executing = client.withAbortSignal(over.signal, () =>
      client.workflow.execute<(zone: string, call: unknown) => Promise<unknown>>(ZONE_CALL.type, {
        workflowId: `${queue}-zone-${zone}-${topic}-${randomBytes(6).toString('hex')}`,
        taskQueue: queue,
        args: [zone, call],
        workflowExecutionTimeout: limitMs,
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
      }),
    );
    // The SDK backs off past a deadline on its calls.
    const reply = await Promise.race([executing, sleep(limitMs, null, { signal: over.signal })])
      .catch(() => null)
      .finally(() => over.abort());
    if (reply) return reply;
    throw new SmithError(
      `No worker of the zone ${zone} answers. On its host, run "smith worker --zone ${zone}" with control's Temporal, namespace and SMITH_TASK_QUEUE.`,
    );
  };

export interface Heard {
  at: string;
  version: string;
}

export const lastHeard = (root: Root, zone: string): Heard | undefined =>
  readOwnJson<Heard>(join(root.local, 'zones', `${zone}.json`));

function noteHeard(root: Root, zone: string, version: string): void {
  const heard: Heard = { at: iso(Date.now()), version };
  orNothing(() =>
    replaceFile(join(localFolder(root, 'zones'), `${zone}.json`), JSON.stringify(heard), { durable: false }),
  );
}

/** A command that asked every zone at once would keep each call waiting until it was no longer fresh. */
const CALLS_AT_ONCE = 8;
let underWay = 0;
const waiting: (() => void)[] = [];

async function inTurn<T>(call: () => Promise<T>): Promise<T> {
  while (underWay >= CALLS_AT_ONCE) await new Promise<void>((wake) => waiting.push(wake));
  underWay += 1;
  return call().finally(() => {
    underWay -= 1;
    waiting.shift()?.();
  });
}

const links = new Map<string, Ask>();

export function linkTo(root: Root, zone: string): Ask {
  const key = `${zone} ${root.dir}`;
  const ask =
    links.get(key) ??
    caller(endOf(root, zone, 'control'), carrierTo(root, zone), (version) => noteHeard(root, zone, version));
  links.set(key, ask);
  // An order may hold a stop, so it waits for nothing.
  return (topic, argument) => (topic === 'order' ? ask(topic, argument) : inTurn(() => ask(topic, argument)));
}

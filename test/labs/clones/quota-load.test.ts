import { expect, it } from 'vitest';
import type { Scope } from '../../../src/clones/roles.js';
import { spawnOn, useQuotaServer } from '../../clones/quota-server.js';
import { until } from '../../support/wait.js';

const startQuota = useQuotaServer();

it('the count of clones holds through 200 concurrent spawns, teardowns and a continue-as-new, and leaks no slot', async () => {
  const { ask, quota, lines, list, client } = await startQuota();
  const scopes = [0, 1, 2, 3, 4].flatMap((n): Scope[] => [`squad:team-${n}`, `project:app-${n}`]);
  const { runId: firstRun } = await quota.describe();

  // Half go to two scopes, so that a scope's cap is met as well as the ceiling.
  let answered = 0;
  const spawns = Array.from({ length: 200 }, async (_, n) => {
    const reply = await ask(spawnOn(scopes[n < 100 ? n % 2 : n % 10]!));
    const turn = ++answered;
    if (turn === 70) await quota.signal('renew');
    if (turn % 20 === 0) await ask({ request: 'teardown_scope', scope: scopes[(turn / 20) % 10]!, by: 'operator' });
    return reply;
  });
  const replies = await Promise.all(spawns);
  expect((await quota.describe()).runId).not.toBe(firstRun);
  const born = replies.flatMap((reply) => (reply.outcome === 'spawned' ? [reply.clone] : []));
  expect([lines('clone_spawned').length, lines('clone_refused').length]).toEqual([born.length, 200 - born.length]);

  // Temporal's own start and close times are the witness, and not the quota's books.
  const lives = await Promise.all(
    born.map(async ({ id, scope }) => ({ scope, ...(await client.workflow.getHandle(id).describe()) })),
  );
  const aliveAt = (time: Date) =>
    lives.filter(({ startTime, closeTime }) => startTime <= time && !(closeTime && closeTime <= time));
  const peak = (among: (a: (typeof lives)[0], b: (typeof lives)[0]) => boolean) =>
    Math.max(...lives.map((life) => aliveAt(life.startTime).filter((other) => among(life, other)).length));
  expect(peak((a, b) => a.scope === b.scope)).toBe(4);
  expect(peak(() => true)).toBeLessThanOrEqual(16);
  const running = lives.filter(({ status }) => status.name === 'RUNNING').map(({ workflowId }) => workflowId);
  expect((await list()).clones.map(({ id }) => id).sort()).toEqual(running.sort());

  await Promise.all(scopes.map((scope) => ask({ request: 'teardown_scope', scope, by: 'operator' })));
  await until('every teardown', () => lines('clone_teardown').length === born.length);
  const refill = await Promise.all(Array.from({ length: 20 }, (_, n) => ask(spawnOn(scopes[n % 10]!))));
  expect(refill.filter(({ outcome }) => outcome === 'spawned')).toHaveLength(16);
}, 300_000);

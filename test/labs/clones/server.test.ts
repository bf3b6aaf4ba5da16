import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createClones } from '../../../src/activities/clone-quota.js';
import quarantineDecide from '../../../src/cli/commands/quarantine.js';
import { readCloneStatus } from '../../../src/clones/clone-files.js';
import { listQuarantines } from '../../../src/clones/quarantine.js';
import { answerCapRequest, pendingCapRequests } from '../../../src/clones/quota-client.js';
import type { QuotaRequest } from '../../../src/clones/quota-messages.js';
import type { Scope } from '../../../src/clones/roles.js';
import { appendAudit } from '../../../src/evidence/audit-log.js';
import { engageKillSwitch } from '../../../src/journal/kill-switch.js';
import { markInflight } from '../../../src/journal/run-folders.js';
import { replaceFile } from '../../../src/platform/files.js';
import { checkGates } from '../../../src/run/preflight.js';
import { eventOf, finished, STARTED } from '../../clones/events.js';
import { registryOf, spawnOn, useQuotaServer } from '../../clones/quota-server.js';
import { addRun, edit } from '../../evidence/scratch.js';
import { until } from '../../support/wait.js';

const startQuota = useQuotaServer();

const capOn = (scope: Scope | 'global', cap: number): QuotaRequest => ({
  request: 'cap',
  scope,
  cap,
  by: 'operator',
  reason: null,
});

describe('the count', () => {
  it('stays right through bad requests and malformed signals, each refused with its reason', async () => {
    const { ask, quota, lines, list, spawn } = await startQuota();
    const id = await spawn('squad:team-0');
    const requests = [
      spawnOn('global'),
      capOn('global', 1),
      spawnOn('squad:nobody'),
      spawnOn('workflow:run-1'),
      { ...spawnOn('squad:team-0'), role: 'injector' },
      { request: 'spawn', role: 'observer' },
      { request: 'teardown_clone', clone: 'ghost', by: 'operator' },
      null,
    ];
    for (const request of requests) expect(await ask(request as QuotaRequest)).toMatchObject({ outcome: 'refused' });
    await quota.signal('approve', [1]);
    await quota.signal('decline');
    await quota.signal('event', { type: 'run_finished' });

    expect((await list()).clones).toMatchObject([{ id }]);
    const reasons = [
      /cap of 0/,
      /cap of 0/,
      /no enabled target/,
      /no live run/,
      /not a role/,
      /No scope/,
      /no clone ghost/,
    ];
    reasons.push(/no such request/, /payload of approve/, /No cap request/, /no event/);
    expect(lines('clone_refused').map(({ reason }) => reason)).toEqual(
      reasons.map((reason) => expect.stringMatching(reason)),
    );
    expect(lines('anomaly')).toMatchObject([{ anomaly: 'replication-quota-breach', scope: 'global' }]);
  });

  it('keeps its clones and requests through a continue-as-new and a terminate, and reconciles a terminated clone', async () => {
    const { ask, quota, list, spawn, client, fateOf, feed } = await startQuota();
    const [kept, victim] = [await spawn('squad:team-0'), await spawn('squad:team-1')];
    await ask(capOn('squad:team-0', 6));
    const before = await list();
    const { runId } = await quota.describe();
    await quota.signal('renew');
    await until('the new run', async () => (await quota.describe()).runId !== runId);
    expect(await list()).toEqual(before);

    await quota.terminate();
    await client.workflow.getHandle(victim).terminate();
    await feed(eventOf(STARTED));
    expect(await fateOf(victim)).toBe('lost TERMINATED');
    expect(await list()).toMatchObject({ clones: [{ id: kept }], requests: before.requests });
    expect(await client.workflow.getHandle(kept).query('status')).toEqual({ busy: false, events: 1 });
  });

  it('carries out a repeated request once, even across a continue-as-new', async () => {
    const { quota, list } = await startQuota();
    const ask = () => quota.executeUpdate('request', { args: [spawnOn('squad:team-0')], updateId: 'the-same' });
    const reply = await ask();
    const { runId } = await quota.describe();
    await quota.signal('renew');
    await until('the new run', async () => (await quota.describe()).runId !== runId);
    expect(await ask()).toEqual(reply);
    expect((await list()).clones).toHaveLength(1);
  });

  it('refuses a spawn once the policy differs from the one that the worker started with', async () => {
    const { ask, root, lines, spawn } = await startQuota({ scope_cap: 2 });
    writeFileSync(root.config, '# The same figures.\nreplication: { scope_cap: 2 }\nslack: { channel: "#other" }');
    await spawn('squad:team-0');
    for (const text of ['replication: { scope_cap: 9 }', 'replication: [']) {
      writeFileSync(root.config, text);
      expect(await ask(spawnOn('squad:team-0'))).toMatchObject({ anomaly: 'constitution-hash-mismatch' });
    }
    expect(lines('anomaly')).toHaveLength(2);
  });
});

describe('a higher cap', () => {
  it('waits for a person, who is told in the UI how to answer, and needs a risk class on a project', async () => {
    const { ask, quota, client, queue, lines, spawn, root } = await startQuota({ scope_cap: 1 });
    const clone = await spawn('squad:team-0');
    await ask(capOn('squad:team-0', 2));
    expect(await ask(spawnOn('squad:team-0'))).toMatchObject({ anomaly: 'replication-quota-breach' });
    const [{ id }] = readCloneStatus(root).requests as [{ id: string }];
    const pageOf = async (workflowId: string) =>
      JSON.stringify(await client.workflow.getHandle(workflowId).query('__temporal_workflow_metadata'));
    expect(await pageOf(quota.workflowId)).toMatch(new RegExp(`Send the signal \`approve\`.*${id}`));
    await until("the clone's page", async () => (await pageOf(clone)).includes('Awaiting the next fault'));
    expect(await (await client.workflow.getHandle(clone).describe()).staticSummary()).toBe(
      'Smith observer on `squad:team-0`',
    );
    await quota.signal('approve');
    await spawn('squad:team-0');

    await ask(capOn('project:app-0', 2));
    await ask(capOn('project:app-1', 2));
    const [first, second] = await pendingCapRequests(client, queue);
    for (const risk of [undefined, 'low']) {
      await expect(
        answerCapRequest(client, queue, first!.id, { decision: 'approve', by: 'reviewer', risk }),
      ).rejects.toThrow(/risk class/);
    }
    await answerCapRequest(client, queue, first!.id, { decision: 'approve', by: 'reviewer', risk: 'Medium' });
    await quota.signal('decline', { id: second!.id, by: 'reviewer', reason: 'No need.' });
    expect(await pendingCapRequests(client, queue)).toEqual([]);
    expect(lines('cap_changed')).toMatchObject([
      { scope: 'squad:team-0', from: 1, cap: 2, request: id },
      { scope: 'project:app-0', cap: 2, by: 'reviewer', risk: 'medium' },
    ]);
    expect(lines('cap_declined')).toMatchObject([{ scope: 'project:app-1', by: 'reviewer', reason: 'No need.' }]);
  });
});

describe('triggers', () => {
  it('put one observer on a squad that starts over 3 runs a minute for over 2 minutes', async () => {
    const { feed, lines } = await startQuota();
    const began = Date.now() - 180_000;
    const refusal = (n: number) =>
      eventOf({ type: 'run_refused', gate: 'blackout' }, { run_id: `run-${n}`, at: began + n * 15_000 });
    await feed(...[0, 1, 2, 3, 4, 5, 6, 7, 8].map(refusal));
    expect(lines('clone_spawned')).toEqual([]);
    await feed(...[9, 10, 11].map(refusal));
    expect(lines('clone_spawned')).toMatchObject([{ role: 'observer', scope: 'squad:team-0', trigger: 'run_burst' }]);
  });

  it('put an auditor on a prod or high-radius run, which finishes its pass and goes with the run', async () => {
    const { feed, lines, fateOf, root } = await startQuota();
    markInflight(root, 'node-0', 'run-1');
    await feed(
      eventOf(STARTED, { run_id: 'run-0' }),
      eventOf(STARTED, { env: 'prod' }),
      eventOf(STARTED, { run_id: 'run-2', blast_radius: 'high' }),
    );
    const spawned = lines('clone_spawned');
    expect(spawned).toMatchObject(
      [1, 2].map((n) => ({ role: 'auditor', scope: `workflow:run-${n}`, trigger: 'risky_run' })),
    );

    // The run names a record that does not exist, which is a gap, and that calls an investigator.
    await feed(eventOf(finished(), { env: 'prod' }));
    expect(await fateOf(spawned[0]!.clone)).toBe('run_ended COMPLETED');
    expect(lines('concern')).toMatchObject([{ run_id: 'run-1', problems: [expect.stringMatching(/no record/)] }]);
    expect(lines('anomaly')).toMatchObject([{ anomaly: 'audit-gap', target: 'node-0' }]);
    expect(lines('clone_report')).toMatchObject([
      { result: 'audited' },
      { result: 'investigated', scope: 'project:app-0' },
    ]);
  });

  it('put an auditor on the squad after a refusal by hard_deny or owner_signoff, and it checks the chain', async () => {
    const { feed, lines, root } = await startQuota();
    for (const [n, gate] of (['hard_deny', 'owner_signoff', 'cooldown'] as const).entries()) {
      const run = { run_id: `run-${n}`, target: `node-${n}` };
      await appendAudit(root, { event: 'refusal', ...run, gate, reason: 'Refused.', by: 'operator' });
      if (n === 1) appendFileSync(root.audit, '{"event":"approval"}\n');
      await feed(eventOf({ type: 'run_refused', gate }, { ...run, owner: `team-${n}`, project: `app-${n}` }));
    }
    expect(lines('clone_spawned').filter(({ role }) => role === 'auditor')).toMatchObject(
      [0, 1].map((n) => ({ scope: `squad:team-${n}`, trigger: 'guarded_refusal' })),
    );
    expect(lines('concern')).toMatchObject([
      { target: 'node-1', problems: [expect.stringMatching(/audit.jsonl:\d+/)] },
    ]);
  });

  it('put an investigator on the project after each anomaly, which finishes its pass under the kill switch', async () => {
    const { feed, lines, fateOf, root } = await startQuota();
    engageKillSwitch(root, 'smith', 'Recovery is not confirmed.');
    const anomalies = ['restore-unconfirmed', 'failed-open', 'blast-radius-exceeded', 'probe-flapping'] as const;
    await feed(
      ...anomalies.map((anomaly, n) =>
        eventOf(finished(anomaly), { run_id: `run-${n}`, target: `node-${n}`, project: `app-${n}` }),
      ),
    );

    const spawned = lines('clone_spawned');
    expect(spawned).toMatchObject(anomalies.map((_, n) => ({ role: 'investigator', scope: `project:app-${n}` })));
    expect(lines('clone_report').map(({ result }) => result)).toEqual(Array(4).fill('investigated'));
    expect(listQuarantines(root)).toMatchObject([0, 1].map((n) => ({ target: `node-${n}`, state: 'proposed' })));
    for (const { clone } of spawned) expect(await fateOf(clone)).toBe('kill_switch COMPLETED');
  });
});

describe('a clone is reaped, with its audit line', () => {
  it('when its scope is idle', async () => {
    const { spawn, fateOf } = await startQuota({ idle_seconds: 0.5 });
    expect(await fateOf(await spawn('squad:team-0'))).toBe('idle COMPLETED');
  });

  it('when its cap drops (oldest first), a person asks, or its squad has no targets left', async () => {
    const { spawn, fateOf, ask, list, root } = await startQuota();
    const ids: string[] = [];
    for (const n of [0, 0, 0, 0, 1, 2, 3]) ids.push(await spawn(`squad:team-${n}`));
    await ask(capOn('squad:team-0', 2));
    await ask({ request: 'teardown_clone', clone: ids[3]!, by: 'operator' });
    await ask({ request: 'teardown_scope', scope: 'squad:team-1', by: 'operator' });
    writeFileSync(root.registry, 'targets: [');
    await list();
    writeFileSync(root.registry, registryOf([0, 1, 3]));
    await list();

    const fates = await Promise.all([0, 1, 3, 4, 5].map((n) => fateOf(ids[n])));
    expect(fates).toEqual(
      ['cap_lowered', 'cap_lowered', 'manual', 'manual', 'no_targets'].map((why) => `${why} COMPLETED`),
    );
    expect((await list()).clones.map(({ id }) => id)).toEqual([ids[2], ids[6]]);
  });

  it('when the kill signal comes or a worker cold-starts, and none is spawned under the kill switch', async () => {
    const { spawn, fateOf, quota, ask, root, client, queue } = await startQuota();
    const first = await spawn('squad:team-0');
    await quota.signal('kill', { reason: 'A drill.' });
    expect(await fateOf(first)).toBe('kill_switch COMPLETED');

    const second = await spawn('squad:team-0');
    await createClones({ root, client, queue }).start();
    expect(await fateOf(second)).toBe('cold_start COMPLETED');

    engageKillSwitch(root, 'operator', 'A drill.');
    expect(await ask(spawnOn('squad:team-0'))).toMatchObject({ reason: expect.stringMatching(/kill switch/) });
  });
});

it("a quota that Temporal turns away is logged, and does not fail the worker's start", async () => {
  const { root, client, queue } = await startQuota();
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => stderr.mockRestore());
  const astray = new Client({ connection: client.connection, namespace: 'nowhere' });

  await createClones({ root, client, queue }).start();
  expect(stderr).not.toHaveBeenCalled();
  await createClones({ root, client: astray, queue }).start();
  expect(stderr).toHaveBeenCalledWith(expect.stringContaining('the clone quota did not start'));
});

describe('a clone', () => {
  it('receives no event from outside its scope', async () => {
    const { spawn, feed, client, root } = await startQuota();
    markInflight(root, 'node-0', 'run-1');
    const scopes: Scope[] = ['workflow:run-1', 'squad:team-0', 'project:app-1', 'squad:team-2'];
    const ids = await Promise.all(scopes.map((scope) => spawn(scope, 'auditor')));
    await feed(
      eventOf(STARTED),
      eventOf(STARTED, { run_id: 'run-10', project: 'app-1' }),
      eventOf(STARTED, { run_id: 'run-11', owner: 'team-20', project: 'app-10' }),
    );
    const runsSentTo = async (id: string) => {
      const { events } = await client.workflow.getHandle(id).fetchHistory();
      const payloads = events!.flatMap(
        (event) => event.workflowExecutionSignaledEventAttributes?.input?.payloads ?? [],
      );
      return payloads.flatMap(({ data }) =>
        JSON.parse(Buffer.from(data!).toString()).events.map((sent: { run_id: string }) => sent.run_id),
      );
    };
    expect(await Promise.all(ids.map(runsSentTo))).toEqual([['run-1'], ['run-1', 'run-10'], ['run-10'], []]);
  });

  it("is refused another role's activities, and targets outside its scope", async () => {
    const { spawn, client, clones, quota, root } = await startQuota();
    async function callAs(workflowId: string, activity: string, ...args: unknown[]): Promise<unknown> {
      const { runId } = await client.workflow.getHandle(workflowId).describe();
      const context = new MockActivityEnvironment(
        { workflowExecution: { workflowId, runId } },
        { logger: new DefaultLogger('ERROR') },
      );
      return context.run(clones.activities[activity]!, ...(args as never[]));
    }
    const propose = (id: string, target: string) =>
      callAs(id, 'proposeQuarantine', { target, run_id: null }, 'Why.', []);
    const [observer, investigator] = [await spawn('squad:team-0'), await spawn('squad:team-0', 'investigator')];

    await expect(propose(observer, 'node-0')).rejects.toThrow('An observer may not do this.');
    await expect(propose(investigator, 'node-1')).rejects.toThrow('node-1 is outside squad:team-0.');
    await expect(propose(quota.workflowId, 'node-0')).rejects.toThrow('did not start this workflow');
    await expect(callAs(observer, 'sampleNeighbours', { target: 'node-1', run_id: 'run-1' })).rejects.toThrow(
      /outside/,
    );
    expect(listQuarantines(root)).toEqual([]);
    await propose(investigator, 'node-0');
    expect(listQuarantines(root)).toMatchObject([{ target: 'node-0', by: investigator }]);
  });
});

describe('the roles', () => {
  it('an observer reports the neighbour that a fault degraded, and not one that was down before or is out of scope', async () => {
    const { spawn, feed, lines, root } = await startQuota();
    writeFileSync(root.registry, registryOf([0, 1, 2, 3, 4]).replace(/team-[123]/g, 'team-0'));
    const show = (...statuses: string[]) => {
      const probes = Object.fromEntries(statuses.map((status, n) => [`node-${n}`, { status }]));
      replaceFile(join(root.home, 'health.json'), JSON.stringify({ probes: { ...probes, service: { status: 'up' } } }));
    };
    show('up', 'up', 'up', 'down', 'up');
    await spawn('squad:team-0');
    await feed(eventOf(STARTED));
    markInflight(root, 'node-0', 'run-1');
    await feed(eventOf({ type: 'fault_live' }));
    expect(lines('clone_report')).toEqual([]);

    show('down', 'degraded', 'up', 'down', 'down');
    await until('the report, while the fault is live', () => lines('clone_report').length);
    await feed(eventOf({ type: 'fault_ended' }));
    expect(lines('clone_report')).toMatchObject([
      { result: 'collateral_damage', details: ['The probe of node-1 read degraded; it was up before the fault.'] },
      { result: 'observed', summary: 'Followed the fault on node-0: 3 neighbours sampled, node-1 degraded.' },
    ]);
  });

  it('an auditor raises a concern on a record whose verdict was altered, and none on a true one', async () => {
    const { spawn, lines, root } = await startQuota();
    await addRun(root, 'node-0', 2);
    const file = await addRun(root, 'node-0', 1);
    edit(file, (text) => text.replace('"verdict": "PASS"', '"verdict": "FAIL"'));
    await spawn('squad:team-0', 'auditor');

    const audits = () => lines('clone_report').filter(({ result }) => result === 'audited');
    await until('both audits', () => audits().length === 2);
    expect(audits().map(({ summary }) => String(summary).split(': ')[1])).toEqual([
      'all is in order.',
      'raised a concern.',
    ]);
    expect(readCloneStatus(root).concerns).toMatchObject([
      {
        run_id: audits()[1]!.run_id,
        problems: [expect.stringContaining('The verdict is FAIL, but the timeline gives PASS.')],
      },
    ]);
  });

  it('an investigator proposes a quarantine after an unconfirmed restore, and runs are refused until a release', async () => {
    const { feed, lines, root } = await startQuota();
    const probes = { 'node-0': { status: 'up' }, 'node-1': { status: 'up' }, service: { status: 'degraded' } };
    writeFileSync(join(root.home, 'health.json'), JSON.stringify({ probes }));
    const refusedBy = async (target = 'node-0') =>
      (await checkGates(root, target, { live: false, findObstacle: () => null })).preflight.refusal?.gate;
    const decide = (decision: 'approve' | 'reject' | 'release', target?: string) =>
      quarantineDecide({ root: root.dir, decision, by: 'reviewer', reason: 'Looked at it.' }, target);
    const stdout = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
    onTestFinished(() => stdout.mockRestore());

    await feed(eventOf(finished('restore-unconfirmed')));
    expect(listQuarantines(root)).toMatchObject([{ evidence: ['Now: the probe is up and the service is degraded.'] }]);
    expect([await refusedBy(), await refusedBy('node-1')]).toEqual(['quarantine', undefined]);
    await expect(decide('approve', 'node-1')).rejects.toThrow('no proposal to approve for node-1');
    await decide('approve');
    await expect(decide('reject', 'node-0')).rejects.toThrow('quarantined already');
    expect(await refusedBy()).toBe('quarantine');
    await decide('release', 'node-0');
    expect(await refusedBy()).toBeUndefined();

    await feed(eventOf(finished('failed-open'), { run_id: 'run-2' }));
    await decide('reject');
    expect(await refusedBy()).toBeUndefined();

    writeFileSync(join(root.home, 'quarantine', 'node-0.json'), '{"state":');
    expect(await refusedBy()).toBe('quarantine');
    await decide('release');
    expect(await refusedBy()).toBeUndefined();
    const counts = ['proposed', 'approved', 'rejected', 'released'].map((what) => lines(`quarantine_${what}`).length);
    expect(counts).toEqual([2, 1, 1, 2]);
  });
});

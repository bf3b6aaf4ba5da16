import { generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { stringify } from 'yaml';
import { vouchedFor } from '../../../src/library/follow.js';
import { readRecords } from '../../../src/evidence/records.js';
import { openRuns, stateOfRun } from '../../../src/journal/store.js';
import { systemClock } from '../../../src/platform/clock.js';
import { publicKeyPath, type Root, rootAt } from '../../../src/platform/root.js';
import { loadRegistry } from '../../../src/registry/registry.js';
import { loadSettings } from '../../../src/registry/settings.js';
import { conclude } from '../../../src/run/conclude.js';
import { findObstacle } from '../../../src/run/gates.js';
import { beginRun, openRun } from '../../../src/run/real-host.js';
import type { Recorded } from '../../../src/run/run-request.js';
import { answerer, type Answers, caller, type Carrier, FRESH_MS, type Signed } from '../../../src/zones/calls.js';
import { grant, relay } from '../../../src/zones/control-side.js';
import { initZone } from '../../../src/zones/keys.js';
import { endOf, subjectOf } from '../../../src/zones/link.js';
import { openZone } from '../../../src/zones/zone-host.js';
import { until } from '../../support/wait.js';
import { World } from '../../support/world.js';

// Both ends are real, each on a root of its own. The test is what carries their messages.
const world = await World.start();
const top = mkdtempSync(join(tmpdir(), 'smith-zones-'));
const [control, dmz] = ['control', 'dmz'].map((name) => {
  const root = rootAt(join(top, name));
  mkdirSync(root.home, { recursive: true });
  initZone(root, name, false);
  return root;
}) as [Root, Root];
cpSync(publicKeyPath(control, 'control'), publicKeyPath(dmz, 'control'));
cpSync(publicKeyPath(dmz, 'dmz'), publicKeyPath(control, 'dmz'));

const startZone = () => openZone(dmz, 'dmz', {});
const zone = startZone();
const controlEnd = endOf(control, 'dmz', 'control');
const zoneEnd = endOf(dmz, 'dmz', 'zone');
const stranger = generateKeyPairSync('ed25519').privateKey;

function enroll(overrides: Record<string, unknown> = {}) {
  const text = stringify({ version: 1, targets: [world.target({ zone: 'dmz', ...overrides })] });
  for (const root of [control, dmz]) writeFileSync(root.registry, text);
}

/** Control's side of a run that has passed its gates, as its worker takes it. */
async function start(
  carry: Carrier,
  { end = controlEnd, isAnnounced = true, change = undefined as string | undefined } = {},
) {
  const [id, target] = [randomUUID(), loadRegistry(control).targets[0]!];
  beginRun(control, id, { target, slack: loadSettings(control).settings.slack, requested_by: 'kim', execution: '1' });
  const run = openRun(control, id)!;
  if (isAnnounced) await run.note({ type: 'announced', how: 'printed_only' });
  await run.renewLease();
  const ask = caller(end, carry);
  const terms = () => ({ ...subjectOf(control, target), earlier_faults: [] });
  const steps = async () => {
    await grant(run, { ask, terms, recheck: () => Promise.resolve(change) });
    await run.waitFor(({ stop }) => stop);
    await until('the zone to end the run', () => !run.state.zone?.goAt || run.state.zone.evidence);
    return (await conclude(run, 'workflow')) as Recorded;
  };
  const [outcome] = [run.beating(steps, () => run.renewLease()), relay(run, ask)];
  return { run, outcome };
}

async function expectNothingInjected(carry: Carrier, why: RegExp, options = {}) {
  const { record } = await (await start(carry, options)).outcome;
  expect(record).toMatchObject({ verdict: 'ABORTED', restore_confirmed: null });
  expect(record.reasons.join(' ')).toMatch(why);
  await until('the zone to have no open run', () => openRuns(dmz).length === 0);
  expect(world.calls()).toEqual([]);
}

const honest: Carrier = (call) => zone.answer(call);
const onGrant =
  (meddle: (call: Signed) => Signed | Promise<Signed>): Carrier =>
  async (call, topic) =>
    zone.answer(topic === 'grant' ? await meddle(call) : call);

function jump(clock: 'monotonicMs' | 'wallMs', ms: number) {
  const real = systemClock[clock];
  vi.spyOn(systemClock, clock).mockImplementation(() => real() + ms);
}

beforeEach(() => {
  world.reset();
  enroll();
});
afterEach(() => void vi.restoreAllMocks());
afterAll(async () => {
  await world.close();
  rmSync(top, { recursive: true, force: true });
});

const passed = { calls: [] as Signed[], replies: [] as Signed[], outcome: undefined as Recorded | undefined };

describe('a grant', () => {
  it('injects once when it is genuine', async () => {
    const { outcome } = await start(async (call) => {
      passed.calls.push(call);
      const reply = await zone.answer(call);
      passed.replies.push(reply);
      return reply;
    });
    passed.outcome = await outcome;
    expect(passed.outcome.record.verdict).toBe('PASS');
    expect(world.calls()).toEqual(['inject', 'restore']);
  });

  it.each([
    ['the same worker', () => zone, /too late, or a second time/],
    ['a worker that has restarted', startZone, /too late|has had a run with this id/],
  ])('injects nothing when its whole run is replayed to %s', async (_, worker, refusal) => {
    const { answer } = worker();
    const replies = [];
    for (const call of passed.calls) replies.push(await answer(call));
    expect(replies[passed.calls.findIndex(({ body }) => body.includes('"grant"'))]!.body).toMatch(refusal);
    expect([openRuns(dmz), world.calls()]).toEqual([[], []]);
  });

  it("injects nothing when it is signed with another key, even the zone's own", async () => {
    for (const own of [stranger, zoneEnd.keys().own]) {
      // It has a ticket that is fresh, since anybody can read one from a reply.
      const forging = onGrant((call) => {
        const signature = sign(null, Buffer.from(`smith zone call\n${call.body}`), own).toString('base64');
        return { ...call, signature };
      });
      await expectNothingInjected(forging, /does not know the key/);
    }
  });

  it.each(['run_id', 'target', 'entry_hash', 'nonce', 'boot'])(
    'injects nothing when its %s is altered',
    async (key) => {
      let reply = '';
      const altering: Carrier = async (call, topic) => {
        if (topic !== 'grant') return zone.answer(call);
        const answer = await zone.answer({ ...call, body: call.body.replace(`"${key}":"`, '$&x') });
        reply = answer.body;
        return answer;
      };
      await expectNothingInjected(altering, /What answered for the zone dmz/);
      expect(reply).toMatch(/does not know the key/);
    },
  );

  it.each(['monotonicMs', 'wallMs'] as const)('injects nothing once it has expired by %s', async (clock) => {
    const late: Carrier = async (call, topic) => {
      if (topic === 'grant') jump(clock, FRESH_MS + 1);
      return zone.answer(call).finally(() => vi.restoreAllMocks());
    };
    await expectNothingInjected(late, /too late/);
  });

  it('injects nothing when it is for another zone, or from another version', async () => {
    await expectNothingInjected(honest, /does not know the key/, { end: { ...controlEnd, zone: 'edge' } });
    const end = { ...controlEnd, version: '0.0.1' };
    await expectNothingInjected(honest, /control runs 0\.0\.1\. Install the same version on both hosts/, { end });
  });

  it('injects nothing where the zone has not opted in, though control has the same entry', async () => {
    enroll({ owner_signoff: false });
    await expectNothingInjected(honest, /has not signed off/);
  });

  it('injects nothing when the zone takes it and control never learns so', async () => {
    const losing = onGrant(async (call) => {
      await zone.answer(call);
      throw new Error('lost');
    });
    await expectNothingInjected(losing, /./);
  });
});

describe('control signs no grant', () => {
  const noGrant = onGrant(() => expect.unreachable());

  it('for a run that is not approved', async () => {
    enroll({ blast_radius: 'low' });
    await expectNothingInjected(noGrant, /has no approval/);
  });

  it('for a run that is not announced', () => expectNothingInjected(noGrant, /not announced/, { isAnnounced: false }));

  it('once a gate has closed', () =>
    expectNothingInjected(noGrant, /outside hours/, { change: 'It is outside hours.' }));
});

it("takes no verdict, target or approver from a zone, whatever the zone's key signs", async () => {
  enroll({ alert_sla_seconds: 1 });
  world.set({ alert: 'never' });
  const { outcome } = await start(async (call) => {
    const reply = JSON.parse((await zone.answer(call)).body);
    Object.assign(reply.answer?.evidence ?? {}, { verdict: 'PASS', target: 'another', approved_by: 'sam' });
    const body = JSON.stringify(reply);
    return {
      body,
      signature: sign(null, Buffer.from(`smith zone reply\n${body}`), zoneEnd.keys().own).toString('base64'),
    };
  });
  expect((await outcome).record).toMatchObject({ verdict: 'FAIL', target: 'staging-proxy', approved_by: null });
});

describe('a forged timeline', () => {
  const evidenceOf = ({ body }: Signed) => JSON.parse(body).answer?.evidence;
  const passing = () => passed.replies.find(evidenceOf)!;
  const signedBy = (own: typeof stranger) => {
    const answers = { order: () => JSON.parse(passing().body).answer } as Answers;
    return answerer({ ...zoneEnd, keys: () => ({ ...zoneEnd.keys(), own }) }, answers);
  };

  it.each<[string, (call: Signed, real: Signed) => unknown]>([
    ["an earlier run's, with its real signature", passing],
    [
      'altered under the real signature',
      (_, real) => ({
        ...real,
        body: JSON.stringify({ ...JSON.parse(real.body), answer: JSON.parse(passing().body).answer }),
      }),
    ],
    ['signed with another key', (call) => signedBy(stranger)(call)],
    ['unsigned', (_, real) => ({ body: real.body })],
  ])('is no PASS and no restore: %s', async (_, forge) => {
    enroll({ alert_sla_seconds: 1 });
    world.set({ alert: 'never' });
    const before = readRecords(control).records.length;
    let forged = 0;
    let isForging = true;
    const { run, outcome } = await start(async (call) => {
      const real = await zone.answer(call);
      return isForging && evidenceOf(real) && ++forged ? forge(call, real) : real;
    });
    await until('two forgeries to be turned down', () => forged > 2);
    expect(stateOfRun(control, run.id)!.zone!.evidence).toBeUndefined();
    expect(readRecords(control).records).toHaveLength(before);
    expect(findObstacle(control)?.run_id).toBe(run.id);
    expect(() => vouchedFor(control, run.id, passed.outcome!)).toThrow(/is not believed/);

    isForging = false;
    expect((await outcome).record).toMatchObject({ verdict: 'FAIL', restore_confirmed: true });
    expect(vouchedFor(control, run.id, passed.outcome!)).toEqual(await outcome);
  });
});

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { type Command, parseCapAnswer, parseEvent, parseQuotaRequest } from '../../src/clones/quota-messages.js';
import { nextSweepInMs } from '../../src/clones/quota-rules.js';
import { emptyQuota, type Facts, type QuotaAuditEvent } from '../../src/clones/quota-state.js';
import { decide, scopesNamedBy } from '../../src/clones/quota-turn.js';
import { covers, matchScope, parseScope, ROLES, type Scope } from '../../src/clones/roles.js';
import type { RunEvent } from '../../src/clones/run-events.js';
import { DEFAULT_SETTINGS } from '../../src/registry/settings.js';
import { eventOf, finished, STARTED } from './events.js';

const policy = DEFAULT_SETTINGS.replication;

/** The pure quota with a clock of its own, in a world where every scope exists. */
class Model {
  state = emptyQuota();
  audit: QuotaAuditEvent[] = [];
  now = 0;
  private serial = 0;

  turn(commands: Command[], facts: Partial<Facts> = {}) {
    const matches = Object.fromEntries(scopesNamedBy(commands).map((scope) => [scope, { scope }]));
    const calm = { policyChanged: false, killSwitch: false, liveRun: null, vacant: [], ended: [] };
    const newId = (prefix: string) => `${prefix}-${`${++this.serial}`.padStart(8, '0')}`;
    const decided = decide(this.state, { now: this.now, policy, matches, ...calm, ...facts }, commands, newId);
    this.state = JSON.parse(JSON.stringify(decided.state));
    this.audit.push(...decided.audit);
    return decided;
  }

  hear(event: RunEvent, facts: Partial<Facts> = {}) {
    return this.turn([{ request: 'event', event }], facts);
  }

  get leaving() {
    return this.state.clones.filter((clone) => clone.leaving);
  }
}

const spawn = (scope: Scope): Command => ({ request: 'spawn', scope, role: 'observer', by: 'operator' });
const cap = (scope: Scope, count: number): Command => ({
  request: 'cap',
  scope,
  cap: count,
  by: 'operator',
  reason: null,
});

describe('whatever is asked, in whatever order', () => {
  const index = fc.nat(4);
  const scope = fc
    .tuple(fc.constantFrom('squad:team', 'project:app'), index)
    .map(([kind, n]) => `${kind}-${n}` as Scope);
  const milestone = fc.constantFrom(STARTED, finished(), finished('failed-open'), {
    type: 'run_refused',
    gate: 'hard_deny',
  } as const);
  const event = fc
    .tuple(milestone, fc.nat(9), index, index, fc.constantFrom('staging', 'prod'))
    .map(([what, run, owner, project, env]) =>
      eventOf(what, { run_id: `run-${run}`, owner: `team-${owner}`, project: `app-${project}`, env, at: 0 }),
    );
  const command = fc.oneof(
    {
      weight: 30,
      arbitrary: fc.record({
        request: fc.constant('spawn'),
        scope,
        role: fc.constantFrom(...ROLES),
        by: fc.constant('operator'),
      }),
    },
    { weight: 10, arbitrary: event.map((heard) => ({ request: 'event', event: heard })) },
    { weight: 3, arbitrary: scope.map((named) => ({ request: 'teardown_scope', scope: named, by: 'operator' })) },
    { weight: 3, arbitrary: fc.tuple(scope, fc.nat(8)).map(([named, count]) => cap(named, count)) },
    {
      weight: 2,
      arbitrary: fc
        .jsonValue({ maxDepth: 1 })
        .chain((junk) => fc.constantFrom(parseQuotaRequest(junk), parseEvent(junk))),
    },
    {
      weight: 1,
      arbitrary: fc.constantFrom(
        { request: 'kill' },
        { request: 'cold_start' },
        { request: 'spawn', scope: 'global', role: 'auditor', by: 'operator' },
      ),
    },
  ) as fc.Arbitrary<Command>;
  const step = fc.record({
    commands: fc.array(command, { maxLength: 20 }),
    seconds: fc.nat(100),
    gone: fc.array(fc.nat(15), { maxLength: 6 }),
  });

  it('never exceeds 4 a scope or 16 in all, leaks no slot, and tells a clone only of its scope', () => {
    let fullest = 0;
    const property = fc.property(fc.array(step, { minLength: 5, maxLength: 25 }), (steps) => {
      const model = new Model();
      for (const { commands, seconds, gone } of steps) {
        model.now += seconds * 1000;
        const { news, state } = model.turn(commands, { ended: gone.flatMap((at) => model.state.clones[at]?.id ?? []) });
        for (const [id, { events }] of news) {
          const clone = state.clones.find((living) => living.id === id)!;
          expect(events.filter((sent) => !covers(clone.scope, sent))).toEqual([]);
        }
      }
      // Once to reap, and twice for the triggers that waited for a slot.
      for (let round = 0; round < 3; round++)
        model.turn([{ request: 'kill' }], { ended: model.leaving.map(({ id }) => id) });

      const living = new Map<string, string>();
      for (const line of model.audit) {
        if (line.event === 'clone_teardown') expect(living.delete(line.clone)).toBe(true);
        if (line.event !== 'clone_spawned') continue;
        living.set(line.clone, line.scope);
        fullest = Math.max(fullest, living.size);
        expect([...living.values()].filter((other) => other === line.scope).length).toBeLessThanOrEqual(4);
      }
      expect([[...living], model.state.clones, model.state.deferred]).toEqual([[], [], []]);
    });
    fc.assert(property, { seed: 9, numRuns: 300 });
    expect(fullest).toBe(16);
  });
});

describe('the burst trigger', () => {
  function firesAt(startsSeconds: number[], milestone = STARTED): number | undefined {
    const model = new Model();
    return startsSeconds.find((second, run) => {
      model.now = second * 1000;
      return model.hear(eventOf(milestone, { run_id: `run-${run}`, at: model.now })).spawned.length > 0;
    });
  }
  const every = (seconds: number, count: number, from = 0) =>
    Array.from({ length: count }, (_, n) => from + n * seconds);

  it('fires once four runs a minute have gone on for over two minutes', () => {
    expect(firesAt(every(15, 20))).toBe(135);
    expect(firesAt(every(15, 20), { type: 'run_refused', gate: 'blackout' })).toBe(135);
  });

  it('stays quiet at three a minute, for a short flood, and when a lull breaks the burst', () => {
    expect(firesAt(every(20, 50))).toBeUndefined();
    expect(firesAt(every(1, 100))).toBeUndefined();
    expect(firesAt([...every(15, 8), ...every(15, 8, 200)])).toBeUndefined();
  });

  it('counts a run once, though it starts, is refused later, and its events come twice', () => {
    const model = new Model();
    for (const [run, second] of every(20, 20).entries()) {
      const identity = { run_id: `run-${run}`, at: second * 1000 };
      for (const what of [STARTED, STARTED, { type: 'run_refused', gate: 'approval' } as const])
        model.hear(eventOf(what, identity));
    }
    expect(model.audit).toEqual([]);
  });
});

describe('triggers', () => {
  it('hand the event to a living clone and do not duplicate it', () => {
    const model = new Model();
    const [first] = model.hear(eventOf(finished('probe-flapping'))).spawned;
    const second = eventOf(finished('failed-open'), { run_id: 'run-2' });
    const { spawned, news } = model.hear(second);
    expect([spawned, [...news]]).toEqual([[], [[first!.id, { events: [second] }]]]);
  });

  it('obey the quota', () => {
    const model = new Model();
    model.turn([cap('project:app-0', 0)]);
    expect(model.hear(eventOf(finished('failed-open'))).audit).toMatchObject([
      { anomaly: 'failed-open' },
      { event: 'clone_refused', role: 'investigator' },
      { anomaly: 'replication-quota-breach' },
    ]);
  });

  it('wait for the slots that the kill switch is freeing, and then get their pass', () => {
    const model = new Model();
    model.turn(Array(4).fill(spawn('project:app-0')));
    const event = eventOf(finished('restore-unconfirmed'));
    expect(model.hear(event, { killSwitch: true }).spawned).toEqual([]);
    const { news } = model.turn([], { killSwitch: true, ended: model.leaving.map(({ id }) => id) });
    expect([...news.values()]).toEqual([{ events: [event], leave: 'kill_switch' }]);
  });

  it('put an auditor on the squad when a prod run ends without one of its own', () => {
    const { spawned } = new Model().hear(eventOf(finished(), { env: 'prod' }));
    expect(spawned).toMatchObject([{ scope: 'squad:team-0', role: 'auditor' }]);
  });
});

describe('teardown by the clock', () => {
  it('reaps a clone after five idle minutes, counted from the last event of its scope', () => {
    const model = new Model();
    model.turn([spawn('squad:team-0'), spawn('squad:team-1')]);
    model.now = 100_000;
    model.hear(eventOf(STARTED));
    const leavingAt = (now: number) => {
      model.now = now;
      model.turn([]);
      return model.leaving.map(({ scope, leaving }) => `${scope} ${leaving?.reason}`);
    };
    expect(nextSweepInMs(model.state, policy, 299_000)).toBe(1001);
    expect(leavingAt(300_000)).toEqual([]);
    expect(leavingAt(300_001)).toEqual(['squad:team-1 idle']);
    expect(leavingAt(400_001)).toEqual(['squad:team-0 idle', 'squad:team-1 idle']);
  });

  it('keeps the clones of a run that waits an hour, and reaps them if it ends without a word', () => {
    const model = new Model();
    const liveRun = eventOf(STARTED, { env: 'prod' });
    model.hear(liveRun, { liveRun });
    model.now = 3600_000;
    model.turn([], { liveRun });
    model.turn([]);
    expect(model.leaving).toEqual([]);
    model.now += 10_001;
    model.turn([]);
    expect(model.leaving).toMatchObject([{ scope: 'workflow:run-1', leaving: { reason: 'run_ended' } }]);
  });
});

describe('cap requests', () => {
  it('are not approved by a signal that came first, or that could mean either of two', () => {
    const model = new Model();
    const approve = parseCapAnswer('approve', undefined);
    const { replies } = model.turn([approve, cap('squad:team-0', 6), cap('squad:team-1', 6), approve]);
    expect(replies.map(({ outcome }) => outcome)).toEqual(['refused', 'cap_requested', 'cap_requested', 'refused']);
    expect(model.state.caps).toEqual({});
  });

  it('are needed to raise a cap that was lowered, and never lift the ceiling', () => {
    const model = new Model();
    const { replies } = model.turn([cap('squad:team-0', 1), cap('squad:team-0', 4), cap('squad:team-0', 30)]);
    expect(replies.map(({ outcome }) => outcome)).toEqual(['cap_changed', 'cap_requested', 'cap_requested']);
    expect(
      model.turn([parseCapAnswer('approve', 'reviewer'), ...Array(30).fill(spawn('squad:team-0'))]).spawned,
    ).toHaveLength(16);
  });

  it("end with a run's scope", () => {
    const model = new Model();
    model.turn([cap('workflow:run-1', 2), cap('workflow:run-1', 5)]);
    model.hear(eventOf(finished()));
    expect([model.state.caps, model.state.requests]).toEqual([{}, []]);
  });
});

describe('scopes', () => {
  const known: Scope[] = ['squad:Platform Team', 'squad:platform_team', 'project:Web Proxy'];

  it.each([
    [' Squad : Platform Team ', { scope: 'squad:Platform Team' }],
    ['project:web-proxy', { scope: 'project:Web Proxy' }],
    ['squad:platform-team', { problem: expect.stringMatching(/ambiguous.*Platform Team, squad:platform_team/) }],
    ['project:web', { problem: expect.stringMatching(/matches no enabled target.*project:Web Proxy/) }],
    ['workflow:run-1', { problem: expect.stringMatching(/matches no live run/) }],
  ])('%s names exactly one thing, or says why not', (typed, match) => {
    expect(matchScope(parseScope(typed) as Scope, known)).toEqual(match);
  });

  it.each(['', 'proxy', 'squad:', 'team:platform', '__proto__'])('"%s" is no scope', (typed) => {
    expect(parseScope(typed)).toBeUndefined();
  });
});

import { expect, test } from 'vitest';
import type { Sample } from '../../src/shared/readings.js';
import { Smith } from './smith.js';

const ALLOWANCE_MS = 30_000;

interface Trouble {
  failures?: number;
  /** How many reads after a restore still show the fault. */
  staleReads?: number;
  /** Every process freezes once, for longer than the allowance: at this step of the restore, or at the first read after. */
  freezeAt?: string;
}

/** Plays a run to its record. */
async function play({ failures = 0, staleReads = 0, freezeAt }: Trouble) {
  let [isFaulty, isRestoring, isRestored] = [false, false, false];
  const reach = (step: string) => {
    if (step !== freezeAt) return;
    freezeAt = undefined;
    for (const process of machine.processes)
      if (process.role !== 'restore') process.frozenUntil = machine.now + 2 * ALLOWANCE_MS;
    // Nobody takes over from the one who wakes.
    machine.processes.find(({ role }) => role === 'failsafe')!.kill();
  };
  const smith = new Smith(
    { restore_timeout_seconds: ALLOWANCE_MS / 1000 },
    {
      sources(reader) {
        const probe = (isDown: () => boolean) => ({
          fastestPollSeconds: 1,
          caveats: [],
          async read(): Promise<Sample> {
            if (isRestored) reach('read');
            await reader.resume();
            return { status: isDown() ? 'down' : 'up', sampledAt: machine.wallMs(), latencyMs: 1 };
          },
        });
        const read = async () => ({
          status: 'read',
          alerts: isFaulty ? [{ state: 'firing', beganAt: machine.wallMs() }] : [],
        });
        return {
          probe: probe(() => isFaulty || (isRestored && staleReads-- > 0)),
          service: probe(() => false),
          mustDeny: [],
          alerts: [{ fastestPollSeconds: 1, read }] as never,
        };
      },
      begin: (name) => ({
        takesMs: 100,
        end() {
          if (name === 'restore' && failures-- > 0) return 1;
          [isFaulty, isRestored] = [name === 'inject', name === 'restore'];
          return 0;
        },
      }),
    },
  );
  const { machine } = smith;
  machine.onStep = (_, step) => {
    isRestoring ||= step === 'restorer';
    if (isRestoring) reach(step);
  };
  smith.startWorker();
  void smith.workflow();
  await machine.runUntil(() => smith.records.length > 0 || machine.now > 20 * ALLOWANCE_MS);
  expect(freezeAt, 'the freeze came').toBeUndefined();
  return { isFaulty, record: smith.records[0]! };
}

test.each(['launch', 'restore', 'go'])('a restorer that is frozen at its %s step keeps its attempts', async (step) => {
  expect(await play({ failures: 2, freezeAt: step })).toMatchObject({
    isFaulty: false,
    record: { restore_confirmed: true },
  });
});

test('a restorer that is frozen while it confirms keeps its time to see the recovery', async () => {
  expect((await play({ staleReads: 5, freezeAt: 'read' })).record.restore_confirmed).toBe(true);
});

test.each([
  [undefined, 0],
  ['go', 2 * ALLOWANCE_MS],
])(
  'a restore that never works is given up once its allowances are spent (frozen at %s)',
  async (freezeAt, frozenMs) => {
    const { record } = await play({ failures: Infinity, freezeAt });
    const { confirmed, started_at, finished_at } = record.timeline.restore!;
    expect(confirmed).toBe(false);
    expect(finished_at - started_at - frozenMs).toBeGreaterThan(ALLOWANCE_MS);
    expect(finished_at - started_at - frozenMs).toBeLessThanOrEqual(2 * ALLOWANCE_MS);
  },
);

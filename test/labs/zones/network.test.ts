import { spawn } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { openRuns } from '../../../src/journal/store.js';
import { signalGroup } from '../../../src/platform/processes.js';
import type { Recorded } from '../../../src/run/run-request.js';
import { has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { type Host, startEstate } from './estate.js';

const HOUR_MS = 3_600_000;

describe.skipIf(!hasNamespaces() || !has('unshare', 'nsenter'))('hosts that reach only Temporal', () => {
  let estate: Awaited<ReturnType<typeof startEstate<'dmz' | 'edge'>>>;
  let [control, dmz, edge] = [] as Host[] as [Host, Host, Host];

  beforeAll(async () => {
    estate = await startEstate({ dmz: 2 * HOUR_MS, edge: -30 * HOUR_MS }, true);
    ({ control, dmz, edge } = estate);
    estate.enroll(...estate.hosts.map((host) => host.target()));
    await estate.up();
  });
  afterAll(() => estate?.close());

  const succeedsOn = ({ smith: { launcher } }: Host, script: string) =>
    new Promise((resolve) => {
      const [file, ...words] = launcher;
      spawn(file!, [...words, process.execPath, '-e', script], { stdio: 'ignore' }).on('exit', (code) =>
        resolve(code === 0),
      );
    });

  it("see neither each other's files nor each other's targets", async () => {
    for (const script of [`fs.readFileSync("${dmz.smith.root.registry}")`, `fetch("${dmz.world.url}/service")`])
      expect(await Promise.all(estate.hosts.map((host) => succeedsOn(host, script)))).toEqual([false, true, false]);
  });

  it("run one game day over all three, which control's report and verify cover", async () => {
    const { smith } = control;
    const ids = estate.hosts.map(({ id }) => id);
    const day = await smith.cli('run', ...ids, '--yes');
    expect(day.code, day.stdout + day.stderr).toBe(0);
    for (const { world } of estate.hosts) expect(world.calls()).toEqual(['inject', 'restore']);
    expect(
      smith
        .records()
        .map(({ zone, verdict }) => `${zone?.name} ${verdict}`)
        .sort(),
    ).toEqual(['dmz PASS', 'edge PASS', 'undefined PASS']);
    expect([dmz.smith.records(), edge.smith.audit()]).toEqual([[], []]);
    expect((await smith.cli('verify')).code).toBe(0);
    const page = join(control.dir, 'report.md');
    expect((await smith.cli('report', '--out', page)).code).toBe(0);
    for (const id of ids) expect(readFileSync(page, 'utf8')).toMatch(new RegExp(`${id}.*(PASS|proven)`, 'i'));
  });

  function signal({ smith }: Host, name: NodeJS.Signals) {
    smith.worker.child.kill(name);
    for (const { state } of openRuns(smith.root)) if (state.failsafe) signalGroup(state.failsafe.process, name);
  }

  async function kill(host: Host) {
    signal(host, 'SIGKILL');
    await host.smith.worker.done;
  }

  const restoredAlone = (runId: string) =>
    until('the zone to end the run alone', () => dmz.smith.journal(runId).closed);

  /** Each ends when the zone has ended the run with no help from control, and gives what mends the damage. */
  const STRIKES: Record<string, (runId: string) => Promise<() => unknown>> = {
    async 'the link is cut'(runId) {
      dmz.link.cut();
      await restoredAlone(runId);
      return () => dmz.link.heal();
    },
    async 'the zone is restarted with no link'(runId) {
      dmz.link.cut();
      await kill(dmz);
      const { armed, closed } = dmz.smith.journal(runId);
      const worker = dmz.smith.spawn('worker', '--zone', 'dmz');
      if (armed && !closed) await restoredAlone(runId);
      worker.child.kill('SIGKILL');
      return () => (dmz.link.heal(), dmz.startWorker());
    },
    async 'the zone is frozen'(runId) {
      signal(dmz, 'SIGSTOP');
      await until('control to notice', () => control.smith.journal(runId).stop);
      signal(dmz, 'SIGCONT');
      await restoredAlone(runId);
      return () => undefined;
    },
    async 'control is killed'(runId) {
      await kill(control);
      await restoredAlone(runId);
      return () => control.startWorker();
    },
    async 'control is frozen'(runId) {
      signal(control, 'SIGSTOP');
      await restoredAlone(runId);
      return () => signal(control, 'SIGCONT');
    },
  };

  /** How the target must behave for a phase to last, and what shows that it has begun. */
  const PHASES = {
    baseline: { target: { baseline_samples: 1000 }, has: 'lease' },
    inject: { behaviour: { inject: 'hangs' }, has: 'inject' },
    hold: { target: { min_hold_seconds: 80 }, has: 'injectEnded' },
    restore: { behaviour: { restore: 'slow' }, has: 'restoreAt' },
  } as const;

  async function startUntil(phase: keyof typeof PHASES) {
    const { target, behaviour, has } = { target: {}, behaviour: {}, ...PHASES[phase] };
    dmz.world.reset(behaviour);
    estate.enroll(dmz.target({ failsafe_seconds: 5, ...target }), edge.target());
    // A worker that was killed can swallow one call.
    const runId = await until('a run to pass its gates', () => control.smith.start(dmz.id));
    await until(`the ${phase}`, () => dmz.smith.journal(runId)[has] && (phase !== 'inject' || dmz.world.isFaulty()));
    return runId;
  }

  const cases = Object.keys(STRIKES).flatMap((strike) =>
    Object.keys(PHASES).map((phase) => [strike, phase as keyof typeof PHASES] as const),
  );

  it.each(cases)('end and record a run once when %s in its %s', async (strike, phase) => {
    const runId = await startUntil(phase);
    const mend = await STRIKES[strike]!(runId);
    expect(dmz.world.isFaulty()).toBe(false);
    await mend();

    const { record } = (await control.smith.outcome(runId)) as Recorded;
    await until('the zone to have no open run', () => openRuns(dmz.smith.root).length === 0);
    expect(dmz.world.calls().filter((call) => call !== 'restore')).toEqual(phase === 'baseline' ? [] : ['inject']);
    expect(record.restore_confirmed).toBe(phase === 'baseline' ? null : true);
    // In the restore, the evidence is in already.
    expect(phase === 'restore' ? ['PASS', 'ABORTED'] : ['ABORTED']).toContain(record.verdict);
    expect(control.smith.records().filter(({ run_id }) => run_id === runId)).toHaveLength(1);
    expect(control.smith.audit().filter(({ event, run_id }) => event === 'record' && run_id === runId)).toHaveLength(1);
  });

  it("obey the zone's own kill switch with no link, and refuse runs everywhere until the zone's word has come", async () => {
    const { smith } = control;
    const runId = await startUntil('hold');
    const watching = smith.spawn('watch', runId);
    dmz.link.cut();
    dmz.smith.write('KILL_SWITCH', '');
    await restoredAlone(runId);
    expect(await watching.done).toMatchObject({
      code: 6,
      stderr: expect.stringMatching(/The zone dmz is silent, so dmz-proxy counts as NOT RESTORED/),
    });
    await expect(smith.start(edge.id)).rejects.toThrow(/waiting for its zone/);

    dmz.link.heal();
    expect(((await smith.outcome(runId)) as Recorded).record).toMatchObject({
      abort_reason: 'kill_switch',
      restore_confirmed: true,
    });
    rmSync(dmz.smith.root.killSwitch);
    expect(((await smith.outcome(await smith.start(edge.id))) as Recorded).record.verdict).toBe('PASS');
  });

  it("take a person's word for a zone that is lost, and leave sound evidence", async () => {
    const { smith } = control;
    const runId = await startUntil('hold');
    await kill(dmz);
    await smith.client.workflow.getHandle(runId).terminate();
    await until(
      '"smith recover --mended" to be taken',
      async () => (await smith.cli('recover', '--mended', '--reason', 'rebuilt')).code === 0,
    );
    expect(((await smith.outcome(runId)) as Recorded).record).toMatchObject({
      verdict: 'ABORTED',
      restore_confirmed: false,
    });
    await smith.cli('resume', '--reason', 'rebuilt');
    expect((await smith.cli('dry-run', edge.id)).code).toBe(0);
    expect((await smith.cli('verify')).code).toBe(0);
  });
});

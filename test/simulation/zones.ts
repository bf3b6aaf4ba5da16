// This module plays one seeded schedule against a run in a zone. Control and the zone are two made-up hosts with clocks of
// their own. Each runs its real side, and the link between them loses, holds back and repeats what they sign.

import { generateKeyPairSync } from 'node:crypto';
import type { Stop } from '../../src/claims/timeline.js';
import { isStranded } from '../../src/journal/state.js';
import { conclude } from '../../src/run/conclude.js';
import type { Run } from '../../src/run/open-run.js';
import { SmithError } from '../../src/shared/errors.js';
import type { Sample } from '../../src/shared/readings.js';
import type { Target } from '../../src/shared/target.js';
import { answerer, type Answers, type Ask, caller, type End, type Signed } from '../../src/zones/calls.js';
import { awaitNews, grant, relay, type Sighted } from '../../src/zones/control-side.js';
import { ZoneRuns } from '../../src/zones/zone-side.js';
import { firstBroken, type Played } from './crashes.js';
import { chance, Machine, Process, Time } from './machine.js';
import { pinnedOf, type Scene, Smith } from './smith.js';

const SLA_MS = 2000;
const FAILSAFE_MS = 4000;
/** Each sleep lasts at least this long, and a few lie between the end of a lease and the restore's start. */
const TICK_MS = 500;
/** Temporal gives up on a call that nobody takes. */
const UNANSWERED_MS = 6000;
/** From the last strike, the run has this long to end on both hosts. It is well short of a long hold. */
const PATIENCE_MS = 90_000;
const HOUR_MS = 3_600_000;

/** Strikes fall less often around these steps, since there are so many. */
const ROUTINE = new Set(['alive', 'lease', 'probe', 'service', 'alerts', 'zone_news', 'call', 'reply']);

const [controlKey, zoneKey] = [generateKeyPairSync('ed25519'), generateKeyPairSync('ed25519')];
const endOf = (process: Process, own: typeof zoneKey, other: typeof zoneKey): End => ({
  zone: 'dmz',
  version: '1',
  clock: process.clock(),
  keys: () => ({ own: own.privateKey, other: other.publicKey }),
});

const alive = ({ machine }: Smith, ...roles: string[]) =>
  machine.processes.filter(({ role, isDead }) => !isDead && roles.includes(role));

/** Both sides, wired as their workers wire them, with a stand-in for Temporal between. */
class Estate {
  readonly time = new Time();
  readonly control: Smith;
  readonly zone: Smith;
  /** Every call that has reached the zone, and when the last did so for the first time. */
  readonly calls: Signed[] = [];
  heardAt = 0;
  /** Until then, a message is lost. Or it is held back, and arrives when the link heals. */
  cut = { until: 0, isHolding: false };
  private hasJournal = false;
  private answering?: { process: Process; answer: (call: unknown) => Promise<Signed> };
  private readonly links = new Map<Run, Ask>();

  constructor(
    private readonly settings: Partial<Target>,
    scenes: { control: Scene; zone: Scene },
    private readonly travelMs: () => number,
  ) {
    // No root is lost here, so one copy of each journal will do.
    this.control = new Smith(settings, scenes.control, new Machine(this.time, 1));
    this.zone = new Smith(null, scenes.zone, new Machine(this.time, 1));
  }

  /** The zone's journal as `process` reads it, once there is one. */
  reader(process: Process) {
    let run: Run | undefined;
    return () => (this.hasJournal ? (run ??= this.zone.open(process)) : undefined);
  }

  startWorker(host: Smith) {
    const process = new Process(host.machine, 'worker');
    void (host === this.zone ? this.serveZone(process) : this.serveControl(process));
  }

  private async serveZone(process: Process) {
    const { zone } = this;
    const open = this.reader(process);
    const begin = ({ at }: { at: number }) => {
      const started_at = zone.machine.wallMs();
      const grant = { offsetMs: started_at - at, earlier_faults: [] };
      zone.machine.admit({ ...pinnedOf(this.settings), started_at, grant });
      this.hasJournal = true;
      return open()!;
    };
    const onError = (error: unknown) => {
      throw error;
    };
    const runs = new ZoneRuns({ zone: 'dmz', notes: {}, open, begin, onError });
    this.answering = { process, answer: answerer(endOf(process, zoneKey, controlKey), runs as unknown as Answers) };
    for (let run = open(); !run?.state.closed; run = open()) {
      if (run && isStranded(run.state, run.view)) await zone.rescue(run);
      await process.wait(1000);
    }
  }

  private async serveControl(process: Process) {
    const run = this.control.open(process);
    const ask = caller(endOf(process, controlKey, zoneKey), async (call) => {
      await process.step('call');
      const reply = await new Promise<Signed | undefined>((resolve) => {
        this.time.after(UNANSWERED_MS, () => resolve(undefined));
        void this.carry(call).then(resolve);
      });
      await process.step('reply');
      if (!reply) throw new Error('No worker of the zone answers.');
      return reply;
    });
    this.links.set(run, ask);
    this.control.workers.push({ process, run });
    await run.waitFor(({ armed }) => armed);
    while (!run.state.closed) await relay(run, ask).catch(() => process.wait(500));
  }

  private async travel() {
    const { machine } = this.control;
    await machine.sleep(this.travelMs());
    const { until, isHolding } = this.cut;
    if (until > machine.now && isHolding) await machine.sleep(until - machine.now);
    return until <= machine.now && this.control.isTemporalUp;
  }

  /** It never settles if the call or its reply is lost. */
  async carry(call: Signed): Promise<Signed> {
    if (!(await this.travel())) return new Promise(() => undefined);
    const { process, answer } = this.answering!;
    await process.step('call');
    if (!this.calls.includes(call)) [this.heardAt] = [this.time.now, this.calls.push(call)];
    const reply = await answer(call);
    await process.step('reply');
    return (await this.travel()) ? reply : new Promise(() => undefined);
  }

  grantZone() {
    const terms = () => ({ target: 'simulated', entry_hash: '', script_digests: [], earlier_faults: [] });
    const work = async (run: Run) => {
      await run.renewLease();
      const granting = { ask: this.links.get(run)!, recheck: async () => undefined, terms };
      await this.control.withLease(run, () => grant(run, granting));
    };
    return this.control.activity('grantZone', work, 1);
  }

  /** It waits out a full disk, but gives up on a silent zone. The relay then records the run. */
  async end(stop: Stop, by: 'workflow' | 'guard'): Promise<void> {
    await this.control.restoreAndRecord(stop, by).catch(async (error) => {
      if (!(error instanceof SmithError)) await this.control.machine.sleep(2000).then(() => this.end(stop, by));
    });
  }

  async workflow(isApproved: boolean) {
    const { control } = this;
    const steps = async () => {
      await control.activity('announce', (run) => run.note({ type: 'announced', how: 'printed_only' }));
      if (isApproved) await control.activity('approve', (run) => run.note({ type: 'approved', by: 'sam' }));
      await this.grantZone();
      for (let known: Sighted = { fault_at: null, detected_at: null, alerted_at: [null] }; ;) {
        const { sighted, stop } = await control.activity('followZone', (run, isCancelled) =>
          control.withLease(run, () => awaitNews(run, known, isCancelled)),
        );
        if (stop) return stop;
        known = sighted;
      }
    };
    await this.end(await steps().catch((): Stop => ({ reason: 'interrupted' })), 'workflow');
  }
}

/** With any of these, a PASS would be false. */
const FLAWS = ['late probe', 'late alert', 'no alert', 'outage', 'no approval'] as const;

export async function playZone(seed: number): Promise<Played> {
  const dice = chance(seed);
  const broken = new Set<string>();
  const strikes: string[] = [];
  const flaw = dice.odds(0.3) ? dice.oneOf(...FLAWS) : undefined;
  // A long hold ends only by a strike, or by the cut that comes in the end.
  const isHeldForLong = dice.odds(0.25);
  let [injects, injectAt, faultAt, restores, failuresLeft] = [0, 0, Infinity, 0, dice.oneOf(0, 0, 0, 1)];
  let [strikesLeft, calmFrom, isFailsafeHindered] = [dice.oneOf(0, 1, 1, 2, 2, 3, 3, 4), 0, false];
  const isLiveFor = (ms: number) => time.now >= faultAt + ms;

  const inZone: Scene = {
    sources(reader) {
      const probe = (isDown: () => boolean) => ({
        fastestPollSeconds: 1,
        caveats: [],
        read: async (): Promise<Sample> => {
          await reader.resume();
          return { status: isDown() ? 'down' : 'up', sampledAt: zone.machine.wallMs(), latencyMs: 1 };
        },
      });
      const delayIf = (late: typeof flaw) => (flaw === late ? SLA_MS + 100 : 0);
      const read = async () => {
        await reader.resume();
        const isFiring = flaw !== 'no alert' && isLiveFor(delayIf('late alert'));
        return { status: 'read', alerts: isFiring ? [{ state: 'firing', beganAt: zone.machine.wallMs() }] : [] };
      };
      return {
        probe: probe(() => isLiveFor(delayIf('late probe'))),
        service: probe(() => flaw === 'outage' && isLiveFor(0)),
        mustDeny: [],
        alerts: [{ fastestPollSeconds: 1, read }] as never,
      };
    },
    begin(name) {
      if (name === 'inject') {
        if (++injects > 1) broken.add('The inject ran twice.');
        if (flaw === 'no approval') broken.add('The inject ran with no approval.');
        if (control.records.length > 0) broken.add('The inject began after control had recorded the run.');
        injectAt = time.now;
        // No strike may come after this cut, and shorten it.
        if (isHeldForLong) later(dice.upTo(4000), () => ((strikesLeft = 0), cut(6500, dice.odds(0.5))));
        return { takesMs: dice.oneOf(10, 10, 10, 800), end: () => ((faultAt = time.now), 0) };
      }
      const lateMs = time.now - Math.max(estate.heardAt, injectAt) - FAILSAFE_MS;
      if (++restores === 1 && !isFailsafeHindered && lateMs > 3 * TICK_MS)
        broken.add(`The zone was cut off, and began its restore ${lateMs} ms late.`);
      return { takesMs: dice.oneOf(10, 10, 800), end: () => (failuresLeft-- > 0 ? 1 : ((faultAt = Infinity), 0)) };
    },
  };
  const atControl: Scene = {
    sources: () => undefined as never,
    begin: () => (broken.add("Control ran one of the zone's actions."), { takesMs: 0, end: () => 1 }),
  };
  const settings = {
    zone: 'dmz',
    blast_radius: 'low',
    detect_sla_seconds: SLA_MS / 1000,
    alert_sla_seconds: SLA_MS / 1000,
    late_grace_seconds: 1,
    failsafe_seconds: FAILSAFE_MS / 1000,
    min_hold_seconds: isHeldForLong ? 250 : dice.oneOf(0, 1),
  } as const;
  const estate = new Estate(settings, { control: atControl, zone: inZone }, () => dice.oneOf(5, 5, 40, 150));
  const { time, control, zone } = estate;
  zone.machine.wallOffsetMs = dice.oneOf(0, 700, -5000, 3 * HOUR_MS, -30 * HOUR_MS);
  zone.machine.monotonicOffsetMs = dice.upTo(HOUR_MS);

  const later = (ms: number, event = (): unknown => undefined) => {
    calmFrom = Math.max(calmFrom, time.now + ms);
    time.after(ms, event);
  };
  const lasting = () => dice.oneOf(dice.upTo(1500), dice.upTo(6000), 5000, 9000, dice.oneOf(17_000, 30_000));
  const restart = (host: Smith) => later(lasting(), () => alive(host, 'worker')[0] ?? estate.startWorker(host));
  const freeze = (processes: Process[], ms = lasting()) => {
    for (const process of processes) process.frozenUntil = time.now + ms;
    later(ms);
  };
  const cut = (ms: number, isHolding: boolean) => {
    estate.cut = { until: time.now + ms, isHolding };
    later(ms);
  };
  const hinder = (host: Smith) => (isFailsafeHindered ||= host === zone);
  const fill = (host: Smith, state: 'full' | 'fine') => host.machine.files.forEach((file) => (file.state = state));
  const STRIKES: Record<string, (host: Smith, process: Process) => unknown> = {
    'link cut': () => cut(lasting(), false),
    'link held': () => cut(lasting(), true),
    'Temporal down': () => ((control.isTemporalUp = false), later(lasting(), () => (control.isTemporalUp = true))),
    replay: () => estate.calls.forEach((call) => later(dice.upTo(6000), () => estate.carry(call))),
    'worker killed': (host) => (alive(host, 'worker')[0]?.kill(), restart(host)),
    'host killed': (host) => (hinder(host), host.machine.cutPower(), restart(host)),
    'host frozen': (host) => (hinder(host), freeze(alive(host, 'worker', 'failsafe'))),
    crash: (host, process) => (hinder(host), process.kill(), restart(host)),
    freeze: (host, process) => (hinder(host), freeze([process])),
    "control's disk full, then its worker killed": () => {
      fill(control, 'full');
      later(dice.upTo(3000), () => (STRIKES['worker killed']!(control, undefined as never), fill(control, 'fine')));
    },
    'clock step': (host) => (host.machine.wallOffsetMs += dice.oneOf(-HOUR_MS, -3000, 3000, HOUR_MS)),
    'kill switch': (host) => (host.isKillSwitchEngaged = true),
    reset: () => void estate.grantZone().catch(() => undefined),
    terminate: () => void estate.end({ reason: 'interrupted' }, 'guard'),
    // Whoever reaches Temporal can have an activity run with any argument.
    'false end': () => void estate.end({ reason: 'observed' }, 'workflow'),
    'false record': () => {
      const forged = dice.oneOf<object>({ verdict: 'PASS' }, { outcome: 'recorded', record: { verdict: 'PASS' } });
      void control.activity('record', (run) => conclude(run, 'workflow', forged as never)).catch(() => undefined);
    },
  };
  for (const [name, host] of Object.entries({ control, zone })) {
    host.machine.shortestSleepMs = TICK_MS;
    host.machine.onStep = (process, step) => {
      if (step === 'store' && host === control && isLiveFor(0)) broken.add('Control recorded under a live fault.');
      if (strikesLeft === 0 || !dice.odds(ROUTINE.has(step) ? 0.004 : injects > 0 ? 0.03 : 0.012)) return;
      const strike = dice.oneOf(...Object.keys(STRIKES));
      strikesLeft -= 1;
      strikes.push(`${strike} (${name}'s ${process.role}, at ${step}, ${time.now} ms)`);
      later(0);
      STRIKES[strike]!(host, process);
    };
    estate.startWorker(host);
  }

  void estate.workflow(flaw !== 'no approval');
  const recorded = control.open(new Process(control.machine, 'onlooker'));
  const taken = estate.reader(new Process(zone.machine, 'onlooker'));
  const isZoneAtRest = () =>
    alive(zone, 'inject', 'restore').length === 0 && (!taken()?.state.armed || taken()!.state.closed);
  // Whoever wakes or arrives late must change nothing.
  const isOver = () =>
    time.now > calmFrom + TICK_MS && control.records.length > 0 && recorded.state.closed && isZoneAtRest();
  await time.runUntil(() => Boolean(isOver()) || time.now > calmFrom + PATIENCE_MS);

  const [record] = control.records;
  const isClean = !flaw && !isHeldForLong && strikes.length === 0;
  const checks = {
    'The fault is still live.': isLiveFor(0),
    "The zone's run is still open.": !isZoneAtRest(),
    'Control has no record.': !record,
    'Control has two records.': new Set(control.records.map((each) => JSON.stringify(each))).size > 1,
    'The zone injected, and no record confirms its restore.': injects > 0 && !record?.restore_confirmed,
    [`PASS, despite: ${flaw ?? 'no inject'}.`]: record?.verdict === 'PASS' && (flaw !== undefined || injects === 0),
    [`Nothing went wrong, and yet: ${record?.reasons?.join(' ')}`]: isClean && record?.verdict !== 'PASS',
  };
  for (const [sentence, isTrue] of Object.entries(checks)) if (isTrue) broken.add(sentence);
  return { broken: [...broken], strikes, injected: injects > 0, passed: record?.verdict === 'PASS' };
}

export const firstBrokenZone = firstBroken(playZone);

import { chmodSync, existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Loopback, serve } from './loopback.js';

/** How the target and its monitoring behave. Unless it says "always", each applies while the fault is in effect. */
export interface Behaviour {
  probe:
    'turns' | 'blind' | 'late' | 'flaps' | 'forgets' | 'lags' | 'vanishes' | 'freezes' | 'always_down' | 'unreadable';
  alert: 'fires' | 'never' | 'late' | 'silenced' | 'pending' | 'resolved' | 'other_target' | 'always';
  service: 'up' | 'down' | 'blip' | 'half' | 'slow' | 'moved' | 'always_down';
  /** The answer to a request that must be denied. */
  guarded: 'denied' | 'open';
  inject: 'works' | 'slow' | 'fails' | 'hangs' | 'noop';
  restore: 'works' | 'slow' | 'flaky' | 'fails' | 'complains' | 'useless';
}

const HEALTHY: Behaviour = {
  probe: 'turns',
  alert: 'fires',
  service: 'up',
  guarded: 'denied',
  inject: 'works',
  restore: 'works',
};
const LATE_MS = 4000;
const LAG_MS = 60_000;
/** How long a probe that changes its mind keeps each answer. In reads, since a slow machine can miss a span of time. */
const SPELL_READS = 4;

// The fault is a file. Each action leaves a line, and a restore that meets another one leaves "overlap".
const ACTION = `#!/bin/sh
cd "$(dirname "$0")"
[ "$1" = check ] && exec test -e fault
echo "$1" >> calls
case "$1:$(cat "$1.mode")" in
  inject:works) touch fault ;;
  inject:slow) touch fault; sleep 1; touch fault ;;
  inject:fails) touch fault; exit 1 ;;
  inject:hangs) touch fault; echo $$ > inject.pid; exec sleep 120 ;;
  restore:works) rm -f fault ;;
  restore:slow)
    grep -qs 'State:.[^Z]' "/proc/$(cat restore.pid 2>/dev/null || echo none)/status" && echo overlap >> calls
    echo $$ > restore.pid; sleep 1; rm -f fault ;;
  restore:flaky) [ "$(grep -c restore calls)" -gt 2 ] && rm -f fault ;;
  restore:fails) exit 1 ;;
  restore:complains) rm -f fault; exit 1 ;;
esac
`;

/** A target with a real fault, real actions and a monitor over loopback HTTP, whose behaviour a test chooses. */
export class World {
  readonly dir = mkdtempSync(join(tmpdir(), 'smith-world-'));
  private behaviour = HEALTHY;
  private ids = new Set<string>();
  private server!: Loopback;
  /** When the service was asked for. */
  readonly serviceReads: number[] = [];
  /** How far the monitor's clock is ahead of this machine's. */
  clockOffsetMs = 0;
  private blipAt: number | undefined;
  private readsUnderFault = 0;

  static async start() {
    const world = new World();
    writeFileSync(world.path('action.sh'), ACTION);
    chmodSync(world.path('action.sh'), 0o755);
    world.reset();
    world.server = await serve(({ url }, response) => {
      if (world.clockOffsetMs) response.setHeader('date', new Date(Date.now() + world.clockOffsetMs).toUTCString());
      if (url.pathname === '/snapshot' && !(world.behaviour.probe === 'unreadable' && world.isFaulty()))
        return world.snapshot();
      if (url.pathname === '/service') world.serviceReads.push(Date.now());
      const { guarded, service } = world.behaviour;
      const isTroubled = url.pathname === '/service' && world.isFaulty();
      if (isTroubled && service === 'moved') return void response.writeHead(301, { location: '/' }).end();
      if (isTroubled && service === 'slow') return sleep(1200, {});
      const status = {
        '/service': world.isServing() ? 200 : 503,
        '/guarded': guarded === 'open' && world.isFaulty() ? 200 : 403,
      };
      return void response.writeHead(status[url.pathname as '/service'] ?? 500).end();
    });
    return world;
  }

  get url() {
    return this.server.url;
  }

  path = (name: string) => join(this.dir, name);
  action = (verb: string) => ({ name: `${verb}-it`, run: [this.path('action.sh'), verb] });
  isFaulty = () => existsSync(this.path('fault'));
  calls = () => readFileSync(this.path('calls'), 'utf8').split('\n').filter(Boolean);

  set(changes: Partial<Behaviour>) {
    this.behaviour = { ...this.behaviour, ...changes };
    // Only when asked, since an action that is running may be reading its file.
    for (const verb of ['inject', 'restore'] as const)
      if (changes[verb]) writeFileSync(this.path(`${verb}.mode`), changes[verb]);
  }

  /** Healthy, with no calls yet, and then `changes`. */
  reset(changes: Partial<Behaviour> = {}) {
    rmSync(this.path('fault'), { force: true });
    writeFileSync(this.path('calls'), '');
    this.blipAt = undefined;
    this.readsUnderFault = 0;
    this.set({ ...HEALTHY, ...changes });
  }

  /** A registry entry that passes. Its SLAs are long, so that a slow machine changes no verdict. */
  target(overrides: Record<string, unknown> = {}) {
    const id = (overrides.id as string | undefined) ?? 'staging-proxy';
    this.ids.add(id);
    return {
      id,
      system: 'proxy',
      env: 'staging',
      enabled: true,
      owner: 'platform-team',
      owner_signoff: true,
      hypothesis: 'With the node stopped, its probe turns, the alert fires and users notice nothing.',
      blast_radius: 'trivial',
      inject: this.action('inject'),
      restore: this.action('restore'),
      snapshot_source: { type: 'http', url: `${this.url}/snapshot` },
      probe: 'node',
      service_probe: { type: 'http', url: `${this.url}/service`, timeout_seconds: 10 },
      alert_source: { type: 'snapshot' },
      expects_failover: true,
      detect_sla_seconds: 20,
      alert_sla_seconds: 20,
      max_duration_seconds: 90,
      baseline_samples: 2,
      poll_interval_seconds: 0.1,
      service_poll_interval_seconds: 2,
      restore_timeout_seconds: 30,
      business_hours_only: false,
      ...overrides,
    };
  }

  async close() {
    await this.server.stop();
    rmSync(this.dir, { recursive: true, force: true });
  }

  private faultAt() {
    const stats = statSync(this.path('fault'), { throwIfNoEntry: false });
    return stats && stats.mtimeMs + this.clockOffsetMs;
  }

  /** A blip lasts 300 ms from the first request under the fault. */
  private isServing() {
    const { service } = this.behaviour;
    if (service === 'blip' && this.isFaulty()) return Date.now() - (this.blipAt ??= Date.now()) > 300;
    if (service === 'half' && this.isFaulty()) return this.serviceReads.length % 2 === 0;
    return service !== 'always_down' && !(service === 'down' && this.isFaulty());
  }

  private snapshot() {
    const { probe, alert } = this.behaviour;
    const now = Date.now() + this.clockOffsetMs;
    const faultAt = this.faultAt();
    const age = faultAt === undefined ? -1 : now - faultAt;
    const spell = age < 0 ? -1 : Math.floor(this.readsUnderFault++ / SPELL_READS);
    const turned = {
      turns: age >= 0,
      lags: age >= 0,
      forgets: spell === 0,
      late: age > LATE_MS,
      flaps: spell === 0 || spell > 1,
      always_down: true,
    };
    const node = {
      status: turned[probe as 'turns'] ? 'down' : 'up',
      latency_ms: 4,
      checked_at: Math.floor(probe === 'freezes' && faultAt ? faultAt - 1500 : now) - (probe === 'lags' ? LAG_MS : 0),
    };
    const isListed = alert === 'always' || (alert !== 'never' && age >= (alert === 'late' ? LATE_MS : 0));
    const alerts = [...(isListed ? this.ids : [])].map((id) => ({
      target: alert === 'other_target' ? `${id}0` : id,
      state: ['silenced', 'pending', 'resolved'].includes(alert) ? alert : 'firing',
      fired_at: Math.floor((faultAt ?? now) + (alert === 'late' ? LATE_MS : 0)),
    }));
    return { probes: probe === 'vanishes' && faultAt ? {} : { node }, alerts };
  }
}

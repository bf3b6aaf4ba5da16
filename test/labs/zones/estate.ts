import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Installation } from '../../support/installation.js';
import { World } from '../../support/world.js';

/** A wire to a port of this machine's loopback. While it is cut, nothing passes and nothing is refused. */
class Wire {
  private readonly sockets = new Set<Socket>();
  private isCut = false;
  readonly server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: this.port, host: '127.0.0.1', noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      this.sockets.add(from);
      from.on('data', (bytes) => to.write(bytes)).on('error', () => undefined);
      from.on('close', () => this.sockets.delete(from) && to.destroy());
      if (this.isCut) from.pause();
    }
  });

  constructor(readonly port: number) {}

  cut() {
    this.isCut = true;
    for (const socket of this.sockets) socket.pause();
  }

  heal() {
    this.isCut = false;
    for (const socket of this.sockets) socket.resume();
  }

  close() {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }
}

/** The same in every checkout. Which world it acts on is a variable of the host's. */
const SCRIPT = '#!/bin/sh\nexec "$WORLD/action.sh" "$1"\n';

/** A checkout, a state folder, a clock and a target of its own. */
export class Host {
  link!: Wire;
  private readonly wires: Wire[] = [];
  private holder?: ChildProcess;

  constructor(
    readonly name: string,
    readonly dir: string,
    readonly smith: Installation,
    readonly world: World,
  ) {}

  get id() {
    return `${this.name}-proxy`;
  }

  target(overrides: Record<string, unknown> = {}) {
    const action = (verb: string) => ({ name: `${verb}-it`, run: ['./act.sh', verb], env: ['WORLD'] });
    const zone = this.name === 'control' ? {} : { zone: this.name };
    const actions = { inject: action('inject'), restore: action('restore'), files: [] };
    return this.world.target({ id: this.id, ...zone, ...actions, ...overrides });
  }

  async startWorker() {
    this.smith.worker = await this.smith.serve(['worker', ...(this.name === 'control' ? [] : ['--zone', this.name])]);
  }

  async plugIn(temporalPort: number) {
    this.wires.push((this.link = new Wire(temporalPort)));
    await once(this.link.server.listen(0, '127.0.0.1'), 'listening');
    this.smith.env.TEMPORAL_ADDRESS = `127.0.0.1:${(this.link.server.address() as AddressInfo).port}`;
  }

  /** In network and mount namespaces of its own, it reaches Temporal and its own target, and sees none of `hidden`. */
  async isolate(temporalPort: number, hidden: string[]) {
    this.wires.push((this.link = new Wire(temporalPort)), new Wire(Number(new URL(this.world.url).port)));
    const socketOf = ({ port }: Wire) => join(this.dir, `${port}.sock`);
    await Promise.all(this.wires.map((wire) => once(wire.server.listen(socketOf(wire)), 'listening')));
    const setUp = ['ip link set lo up', ...hidden.map((dir) => `mount -t tmpfs none '${dir}'`), 'exec "$@"'].join(
      ' && ',
    );
    const ports = [
      process.execPath,
      join(import.meta.dirname, 'ports.js'),
      ...this.wires.map((wire) => `${wire.port}=${socketOf(wire)}`),
    ];
    const holder = spawn(
      'unshare',
      ['--net', '--mount', '--propagation', 'private', 'sh', '-c', setUp, 'sh', ...ports],
      {
        stdio: ['pipe', 'pipe', 'inherit'],
      },
    );
    this.holder = holder;
    await Promise.race([once(holder.stdout, 'data'), once(holder, 'exit')]);
    if (holder.exitCode !== null) throw new Error(`The namespaces of ${this.name} could not be made.`);
    this.smith.launcher = ['nsenter', '--target', String(holder.pid), '--net', '--mount'];
    this.smith.env.TEMPORAL_ADDRESS = `127.0.0.1:${temporalPort}`;
  }

  async close() {
    await this.smith.close();
    this.holder?.kill('SIGKILL');
    for (const wire of this.wires) wire.close();
    await this.world.close();
  }
}

/** Control and its zones, around one Temporal. `clocks` gives each zone, and how far its clock is ahead of control's. */
export async function startEstate<Zone extends string>(clocks: Record<Zone, number>, isIsolated = false) {
  const top = mkdtempSync(join(tmpdir(), 'smith-zones-'));
  const hosts: Host[] = [];
  for (const [name, offsetMs] of Object.entries<number>({ control: 0, ...clocks })) {
    const [dir, world] = [join(top, name), await World.start()];
    world.clockOffsetMs = offsetMs;
    mkdirSync(dir);
    const skew = {
      NODE_OPTIONS: `--import ${join(import.meta.dirname, 'skew.js')}`,
      CLOCK_OFFSET_MS: String(offsetMs),
    };
    const env = { XDG_STATE_HOME: join(dir, 'state'), SMITH_HOST_ID: name, WORLD: world.dir, ...(offsetMs && skew) };
    const smith = await Installation.create({ root: join(dir, 'checkout'), env });
    smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
    writeFileSync(join(smith.root.home, 'act.sh'), SCRIPT, { mode: 0o755 });
    hosts.push(new Host(name, dir, smith, world));
  }
  const [control] = hosts as [Host];
  const keyOf = (host: Host, name: string) => join(host.smith.root.home, 'zones', `${name}.pub`);
  const estate = {
    ...(Object.fromEntries(hosts.map((host) => [host.name, host])) as Record<Zone | 'control', Host>),
    hosts,
    /** As a commit that every host pulls. */
    enroll: (...targets: object[]) => hosts.forEach(({ smith }) => smith.enroll(...targets)),
    shareKey(from: Host) {
      for (const to of hosts) if (to !== from) cpSync(keyOf(from, from.name), keyOf(to, from.name));
    },
    async up() {
      await control.smith.startServer({ ui: false });
      const port = Number(control.smith.address.split(':').at(-1));
      const ofOthers = (host: Host) => hosts.flatMap((other) => (other === host ? [] : [other.dir, other.world.dir]));
      await Promise.all(hosts.map((host) => (isIsolated ? host.isolate(port, ofOthers(host)) : host.plugIn(port))));
      for (const { code, stderr } of await Promise.all(hosts.map(({ smith, name }) => smith.cli('zone', 'init', name))))
        expect(code, stderr).toBe(0);
      hosts.forEach(estate.shareKey);
      for (const host of hosts) await host.startWorker();
    },
    async close() {
      for (const host of hosts.toReversed()) await host.close();
      rmSync(top, { recursive: true, force: true, maxRetries: 3 });
    },
  };
  return estate;
}

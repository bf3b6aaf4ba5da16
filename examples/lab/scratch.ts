// This module copies an example's files into a lab's scratch root. An example's files are written with the customary
// ports, so that they read and copy as they are. Each such port is swapped for a free one on the way into the scratch
// root, so that a lab never collides with anything.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, LOOPBACK } from '../../src/platform/ports.js';

const LOOPBACK_ADDRESS = /127\.0\.0\.1:(\d+)/g;

/** From a port as the example's files write it to the port in use. */
export type PortMap = Map<number, number>;

export async function copyWithFreePorts(from: string, to: string, ports: PortMap): Promise<void> {
  const text = readFileSync(from, 'utf8');
  for (const [, port] of text.matchAll(LOOPBACK_ADDRESS)) {
    if (!ports.has(Number(port))) ports.set(Number(port), await freePort());
  }
  const moved = text.replace(LOOPBACK_ADDRESS, (_, port: string) => `${LOOPBACK}:${ports.get(Number(port))}`);
  writeFileSync(to, moved, { mode: from.endsWith('.sh') ? 0o755 : 0o644 });
}

export async function copyFolder(from: string, to: string, ports: PortMap): Promise<void> {
  mkdirSync(to, { recursive: true });
  for (const name of readdirSync(from)) await copyWithFreePorts(join(from, name), join(to, name), ports);
}

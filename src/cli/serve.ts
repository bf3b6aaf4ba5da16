// This module holds what the commands that keep running share: a rescue at the start, an orderly stop, and metrics.
import { type Command, InvalidArgumentError } from 'commander';
import { log } from '../platform/log.js';
import { printProgress } from '../platform/output.js';
import type { Root } from '../platform/root.js';
import { safeMessage } from '../shared/errors.js';
import type { GlobalOptions } from './context.js';

export interface ServeOptions extends GlobalOptions {
  metricsPort?: number;
  metricsHost?: string;
}

/** A launcher such as npm passes on the Ctrl-C that this process also got, so one this soon is the same one. */
export const ECHO_MS = 100;

/** Resolves at the first signal. A later one exits at once, and leaves a live fault to the failsafe. */
export function shutdownSignal(): Promise<void> {
  let firstAt: number | undefined;
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => {
        if (firstAt === undefined) log('info', 'shutting down');
        else if (Date.now() - firstAt > ECHO_MS) process.exit(1);
        firstAt ??= Date.now();
        resolve();
      });
    }
  });
}

/** Comes before anything that could fail or hang. A worker is still wanted if it fails, and tries again once it runs. */
export async function rescueFirst(root: Root): Promise<void> {
  const { recoveryLine, rescueUnattended } = await import('../run/rescue.js');
  try {
    for (const recovery of await rescueUnattended(root, printProgress)) printProgress(recoveryLine(recovery));
  } catch (error) {
    printProgress(safeMessage(error));
  }
}

export async function startMetrics(
  root: Root,
  { metricsPort, metricsHost = '127.0.0.1' }: ServeOptions,
): Promise<void> {
  if (metricsPort !== undefined)
    await (await import('../status/metrics.js')).serveMetrics(root, metricsPort, metricsHost);
}

export function portNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('A port is a whole number up to 65535.');
}

export const withMetrics = (command: Command): Command =>
  command
    .option('--metrics-port <port>', 'serve Prometheus metrics at /metrics', portNumber)
    .option('--metrics-host <host>', 'the address to serve them on (default: loopback)');

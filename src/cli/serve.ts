// This module holds what the commands that keep running share: an orderly stop, and metrics.
import type { Root } from '../adapters/root/root.js';
import { log } from '../background/log.js';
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

export async function startMetrics(
  root: Root,
  { metricsPort, metricsHost = '127.0.0.1' }: ServeOptions,
): Promise<void> {
  if (metricsPort !== undefined)
    await (await import('../background/metrics.js')).serveMetrics(root, metricsPort, metricsHost);
}

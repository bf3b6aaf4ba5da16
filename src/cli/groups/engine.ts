// This module declares the commands that keep running: `up`, `worker` and `failsafe`.
import { type Command, InvalidArgumentError } from 'commander';
import { lazy } from '../lazy.js';

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('A port is a whole number up to 65535.');
}

const withMetrics = (command: Command): Command =>
  command
    .option('--metrics-port <port>', 'serve Prometheus metrics at /metrics', port)
    .option('--metrics-host <host>', 'the address to serve them on (default: loopback)');

export function addEngineCommands(program: Command): void {
  withMetrics(program.command('up'))
    .summary('run an embedded Temporal, its UI and a worker')
    .description(
      'Run Temporal on SQLite and loopback, its UI and a worker, in the foreground. Ctrl-C restores a live fault first.',
    )
    .option('--port <port>', "Temporal's port (default: 7233 if it is free)", port)
    .option('--ui-port <port>', "the UI's port (default: 8233 if it is free)", port)
    .action(lazy(() => import('../commands/up.js')));

  withMetrics(program.command('worker'))
    .summary('run a worker for an existing Temporal')
    .description(
      'Run a worker for the Temporal that TEMPORAL_ADDRESS or a profile names. SIGTERM restores a live fault first.',
    )
    .addHelpText('after', '\nExample:\n  TEMPORAL_ADDRESS=localhost:7233 smith worker --metrics-port 9464')
    .action(lazy(() => import('../commands/worker.js')));

  program
    .command('failsafe')
    .summary('run the failsafe as a service, for workers in containers')
    .description(
      'Stand by for every run of this root. Workers with SMITH_FAILSAFE=service wait for it before they inject.',
    )
    .action(lazy(() => import('../commands/failsafe.js')));
}

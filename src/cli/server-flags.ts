// This module declares the flags that name servers.
import type { Command } from 'commander';
import { repeated } from './context.js';

export const withServerFlags = (command: Command): Command =>
  command
    .option('--prometheus <url>', 'the server with the rules and series: Prometheus, Thanos, Mimir or Loki')
    .option('--vmalert <url>', 'the vmalert that evaluates the rules; --prometheus then names its data')
    .option('--grafana <url>', 'the Grafana that evaluates the rules')
    .option('--alertmanager <url>', 'where the alerts go (default: ask the server, and send no credentials there)')
    .option('--token-env <variable>', 'holds the token for the rules and series')
    .option('--header-env <header=variable>', 'holds a header for them; may be repeated', repeated)
    .option('--alertmanager-token-env <variable>', 'holds the token for --alertmanager')
    .option('--alertmanager-header-env <header=variable>', 'holds a header for it; may be repeated', repeated)
    .option('--ca-file <file>', 'the CA of all these servers, as PEM')
    .option('--cert-file <file>', 'a client certificate for the servers named here, as PEM')
    .option('--key-file <file>', 'its key, if that is not in the same file');

// This module finds the coverage of the servers that the options name, or else of the registry's.

import type { Root } from '../platform/root.js';
import { describeProblem } from '../platform/yaml/problem.js';
import { loadSettings } from '../registry/settings.js';
import type { Coverage } from '../rules/coverage/coverage.js';
import { readCoverage } from '../rules/coverage/read-coverage.js';
import { misuse } from '../shared/errors.js';
import { NO_ROOT } from './caller.js';
import { type ServerOptions, serversFrom, serversToScan } from './servers.js';

/** Null if there is no server. */
export async function findCoverage(
  root: Root | undefined,
  options: ServerOptions,
  onProgress: (done: number, total: number) => void,
): Promise<Coverage | null> {
  if (!serversFrom(options).source && !root) throw NO_ROOT;
  const [problem] = root ? loadSettings(root).problems : [];
  if (problem) throw misuse(describeProblem(problem));
  return readCoverage(root, {
    servers: serversToScan(options, root),
    needsRoutes: options.alertmanager !== undefined,
    onProgress,
  });
}

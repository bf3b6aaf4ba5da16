// This module keeps a lab running in a terminal until Ctrl-C, and says how to use it.
import { once } from 'node:events';
import { packagePath } from '../../src/platform/own-folders.js';
import { SmithError } from '../../src/shared/errors.js';
import type { Lab } from './lab.js';

const SMITH_SCRIPT = packagePath('dist', 'smith.js');

const ALIAS = `alias smith='node "${SMITH_SCRIPT}"'`;

/** The guide makes a root of its own, and needs only the lab's addresses. */
const guideLines = (lab: Lab, sitePort: number): string[] => [
  'For the guide, in place of those:',
  '',
  `  ${ALIAS}`,
  `  export LAB=${lab.root}/lab SITE=${lab.url(sitePort)}`,
  `  export PROMETHEUS=${lab.prometheusUrl} ALERTMANAGER=${lab.alertmanagerUrl}`,
  '',
];

function instructions(lab: Lab, suggestions: string[], guidePort: number | undefined): string {
  return [
    'The lab is ready.',
    '',
    `  Registry      ${lab.root}/review-resilience/smith/registry.yaml`,
    `  Prometheus    ${lab.prometheusUrl}/alerts`,
    `  Alertmanager  ${lab.alertmanagerUrl}`,
    '',
    'In another terminal:',
    '',
    `  export SMITH_ROOT=${lab.root}`,
    `  ${ALIAS}`,
    '',
    ...suggestions.map((line) => `  smith ${line}`),
    '',
    ...(guidePort ? guideLines(lab, guidePort) : []),
    'Ctrl-C stops the lab and removes its root, with the records in it.',
  ].join('\n');
}

/** Keeps a lab running until Ctrl-C. `suggestions` are arguments for `smith`. `guidePort` is the site's, as written. */
export async function runInForeground(
  startLab: (signal: AbortSignal) => Promise<Lab>,
  suggestions: string[],
  guidePort?: number,
): Promise<void> {
  const interruption = new AbortController();
  const interrupted = once(interruption.signal, 'abort');
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interruption.abort());
  try {
    console.error('Starting the lab. Prometheus takes about six seconds to make its first sample…');
    const lab = await startLab(interruption.signal);
    console.log(instructions(lab, suggestions, guidePort));
    await interrupted;
    await lab.stop();
    console.error('\nThe lab is stopped and removed.');
  } catch (error) {
    if (error instanceof Error && error.name === 'AbortError') return;
    console.error(error instanceof SmithError ? error.message : error);
    process.exitCode = 1;
  }
}

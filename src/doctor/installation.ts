// This module holds `doctor`'s checks of what all targets share, Temporal and its workers among them.

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { stateFolderWarning } from '../journal/run-folders.js';
import { fromRoot, type Root } from '../platform/root.js';
import { findEngine, type Engine } from '../platform/temporal/locate.js';
import { findTemporal } from '../platform/temporal/temporal-program.js';
import { describeProblem } from '../platform/yaml/problem.js';
import { loadSettings } from '../registry/settings.js';
import { checkSlack, slackIsSetUp } from '../run/slack-post.js';
import { plural } from '../shared/text.js';
import { type Check, type CheckResult, checksOf, failed, misconfigured, ok, unreachable, warn } from './check.js';
import { validateRoot } from './validation.js';

async function checkProgram(onProgress: (line: string) => void): Promise<CheckResult> {
  const program = await findTemporal(onProgress);
  const said = await promisify(execFile)(program, ['--version'], { timeout: 10_000 }).catch(() => undefined);
  const version = /^temporal version (\S+)/.exec(said?.stdout ?? '')?.[1];
  if (version) return ok(`Temporal's CLI ${version} runs here.`);
  return unreachable("The program found is not Temporal's CLI, or does not run. Check SMITH_TEMPORAL_CLI and PATH.");
}

async function checkServer(engine: Engine): Promise<Check[]> {
  const { connectTo, requireWorker } = await import('../client.js');
  const connected = await connectTo(engine);
  const worker = await requireWorker(connected).then(() => ok('A worker is taking work.'), failed);
  await connected.close();
  return [...checksOf(null, 'engine', [ok('Temporal answers.')]), ...checksOf(null, 'worker', [worker])];
}

async function checkEngine(root: Root, onProgress: (line: string) => void): Promise<Check[]> {
  try {
    const engine = await findEngine(root);
    if (engine) return await checkServer(engine);
  } catch (error) {
    return checksOf(null, 'engine', [failed(error)]);
  }
  const none = ok('None is running, so "smith run" will start its own. Schedules and clones need "smith up".');
  return [
    ...checksOf(null, 'engine', [none]),
    ...checksOf(null, 'temporal', [await checkProgram(onProgress).catch(failed)]),
  ];
}

function checkFiles(root: Root): CheckResult[] {
  const { targets, windows, problems, warnings } = validateRoot(root);
  const warned = warnings
    .map(describeProblem)
    .concat(stateFolderWarning(root) ?? [])
    .map(warn);
  if (problems.length > 0) return [...problems.map((problem) => misconfigured(describeProblem(problem))), ...warned];
  if (targets === 0) return [warn(`No targets are enrolled. See ${fromRoot(root, root.readme)}.`)];
  return [
    ok(`They are valid, and hold ${plural(targets, 'target')} and ${plural(windows, 'blackout window')}.`),
    ...warned,
  ];
}

/** A target that was passed over must not look as if it had been found sound. */
export function checkPassedOver(probed: number, disabled: number): Check[] {
  if (disabled === 0) return [];
  const count = `${probed === 0 ? 'none' : probed} of ${plural(probed + disabled, 'target')}`;
  const message = `Probed ${count}: ${disabled} ${disabled === 1 ? 'is' : 'are'} disabled. "smith doctor TARGET" probes a disabled one too.`;
  return checksOf(null, 'targets', [(probed === 0 ? warn : ok)(message)]);
}

async function checkAnnouncements(root: Root): Promise<CheckResult> {
  if (!slackIsSetUp()) return warn('SLACK_BOT_TOKEN is not set, so announcements and escalations are only printed.');
  const { settings, problems } = loadSettings(root);
  // The defaults that stand in for a broken file would go round its proxy.
  if (problems.length > 0) return warn('Not checked until config.yaml is mended.');
  return checkSlack(settings.slack, root.home).then(
    () => ok(`The token works. The bot must also be a member of ${settings.slack.channel}.`),
    failed,
  );
}

export async function checkInstallation(root: Root, onProgress: (line: string) => void): Promise<Check[]> {
  const [engine, slack] = await Promise.all([checkEngine(root, onProgress), checkAnnouncements(root)]);
  return [...checksOf(null, 'files', checkFiles(root)), ...engine, ...checksOf(null, 'slack', [slack])];
}

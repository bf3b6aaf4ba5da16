// This module holds `doctor`'s checks of what all targets share: the files, the engine and Slack.
import { describeProblem } from '../adapters/config/problem.js';
import { loadSettings } from '../adapters/config/settings.js';
import { validateRoot } from '../adapters/config/validation.js';
import { fromRoot, type Root } from '../adapters/root/root.js';
import { stateFolderWarning } from '../adapters/run/places.js';
import { checkSlack, slackIsSetUp } from '../adapters/slack/post.js';
import { plural } from '../domain/text.js';
import { checksOf, failed, misconfigured, ok, warn, type Check, type CheckResult } from './check.js';
import { checkEngine } from './engine.js';

function checkFiles(root: Root): CheckResult[] {
  const { targets, windows, problems, warnings } = validateRoot(root);
  const warned = warnings
    .map(describeProblem)
    .concat(stateFolderWarning(root) ?? [])
    .map(warn);
  if (problems.length > 0) return [...problems.map((problem) => misconfigured(describeProblem(problem))), ...warned];
  if (targets === 0) return [warn(`No targets are enrolled. See ${fromRoot(root, root.readme)}.`)];
  return [ok(`No problems in ${plural(targets, 'target')} and ${plural(windows, 'blackout window')}.`), ...warned];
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

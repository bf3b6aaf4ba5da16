// This module is `smith enroll`, which turns an alerting rule into a registry entry. It saves only at its very end, so
// any refusal leaves the root as it was.
import type { Command } from 'commander';
import { keysFrom, merged } from '../../enroll/enroll-request.js';
import { serverAt } from '../../enroll/monitoring.js';
import { composeDrills, gapsIn, renderDrills } from '../../enroll/new-drills.js';
import { composeEntry, withFiles } from '../../enroll/new-entry.js';
import { entryText, NoPlace, openRegistry, saveEntry, targetOf } from '../../enroll/registry-file.js';
import { enrolled, notesOn, refuseSecretsManager, refuseUnusableFault, renderEnrolled } from '../../enroll/review.js';
import { serversToScan } from '../../library/servers.js';
import { printProgress, printResult } from '../../platform/output.js';
import { fromRoot } from '../../platform/root.js';
import { warning } from '../../platform/screen.js';
import { describeProblem } from '../../platform/yaml/problem.js';
import { loadSettings } from '../../registry/settings.js';
import { scan } from '../../rules/scan/scan.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { action, repeated, requireRoot } from '../context.js';
import { type EnrollOptions, gatherEnrolment } from '../enroll-questions.js';

/** Each entry is checked before the first is saved. */
async function enrollDrills(options: EnrollOptions, id: string | undefined): Promise<ExitCode> {
  const stray = (['rule', 'label', 'service', 'fault', 'set'] as const).find((flag) => options[flag] !== undefined);
  if (id ?? stray)
    throw misuse(
      `--drills covers every rule and names its targets itself. Leave out ${stray ? `--${stray}` : 'the id'}.`,
    );
  const root = requireRoot(options);
  const { home } = root;
  const file = openRegistry(root);
  const keys = keysFrom(options.key ?? [], home);
  const [known] = serversToScan({ prometheus: options.prometheus, alertmanager: options.alertmanager }, root);
  if (!known || !options.prometheus) throw misuse('--drills needs --prometheus URL, the server that has the rules.');
  const sources = file.registry.targets.flatMap(({ alert_source }) =>
    alert_source.filter(({ type }) => type === 'alertmanager'),
  );
  const { url } = known.alertmanager ?? {};
  const server = {
    name: known.name,
    source: {
      type: 'prometheus',
      ...serverAt('--prometheus', undefined, [], merged(known.source, keys.rule_source), home).settings,
    },
    alertmanager:
      (known.alertmanager ?? keys.drill)
        ? serverAt('--alertmanager', url, sources, merged(known.alertmanager, keys.drill), home).settings
        : undefined,
  };
  const { settings, problems } = loadSettings(root);
  if (problems[0]) throw misuse(describeProblem(problems[0]));
  const found = await scan({ servers: [server], home, ignore: settings.coverage.ignore });
  const { entries, result } = await composeDrills(found, file, { server, owner: options.owner, keys, home });
  for (const lines of entries) targetOf(file, lines);

  if (options.print) {
    const entry = entries.map(entryText).join('\n\n');
    for (const gap of gapsIn(result)) printProgress(warning(gap));
    printResult(options, { ...result, saved: false, entry }, () => entry);
    return EXIT.ok;
  }
  for (const lines of entries) await saveEntry(root, lines);
  printResult(options, { ...result, saved: true }, () => renderDrills(result, fromRoot(root, root.registry)));
  return EXIT.ok;
}

export default async function enroll(options: EnrollOptions, id?: string): Promise<ExitCode> {
  if (options.drills) return enrollDrills(options, id);
  const root = requireRoot(options);
  const file = openRegistry(root);
  const enrolment = await gatherEnrolment(root, file, options, id);
  const { lines: drafted, assumed } = composeEntry(enrolment);
  const lines = withFiles(drafted, targetOf(file, drafted), root);
  const target = targetOf(file, lines);
  refuseSecretsManager(target);
  if (!options.print) await refuseUnusableFault(target, root.home);
  const notes = [...enrolment.notes, ...(await notesOn(target, enrolment.alert, root.home))];
  const result = enrolled(target, enrolment.alert, assumed, notes, fromRoot(root, root.registry));
  const entry = entryText(lines);

  if (options.print) {
    for (const note of notes) printProgress(warning(note));
    printResult(options, { ...result, saved: false, entry }, () => entry);
    return EXIT.ok;
  }
  try {
    await saveEntry(root, lines);
  } catch (error) {
    if (!(error instanceof NoPlace)) throw error;
    printResult(options, { error: error.message, entry }, () => entry);
    printProgress(`smith: ${error.message}`);
    return error.exitCode;
  }
  printResult(options, { ...result, saved: true }, () => renderEnrolled(result));
  return EXIT.ok;
}

const EXAMPLE = `
Examples:
  smith enroll node-b --rule NodeDown --label node=b --owner edge \\
    --prometheus http://prometheus:9090 --alertmanager http://alertmanager:9093 \\
    --service https://staging.example/health --fault process --set pid_file=/run/node-b.pid
  smith enroll --drills --prometheus http://prometheus:9090`;

export function declare(command: Command): void {
  command
    .argument('[id]', 'the id of the new target')
    .summary('turn an alerting rule into a registry entry')
    .description(
      'Add a target to the registry, with its probe, alert and SLAs taken from a Prometheus rule and the real ' +
        'intervals. On a terminal, asks for what is missing. Injects nothing, and never enables or signs off a target.',
    )
    .option('--rule <name>', 'the alerting rule that the fault should set off')
    .option('--label <name=value>', 'picks the one alert of that rule; may be repeated', repeated)
    .option('--prometheus <url>', 'the server that has the rule')
    .option('--alertmanager <url>', 'where the alert arrives')
    .option('--service <url>', 'shows whether users are still served')
    .option('--owner <team>', 'who must sign it off')
    .option(
      '--fault <type>',
      'a built-in fault; "smith faults" lists them. Or --key inject=PROGRAM and restore=PROGRAM',
    )
    .option('--set <key=value>', 'a key of the fault; may be repeated', repeated)
    .option(
      '--key <key=value>',
      'any other key of the target, such as probe.token_env=TOKEN; may be repeated',
      repeated,
    )
    .option('--drills', 'in place of one target: the fewest drills that cover every routed rule')
    .option('--print', 'print the entry, without saving it or examining the fault')
    .addHelpText('after', EXAMPLE)
    .action(action(enroll));
}

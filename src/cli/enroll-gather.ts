// This module gathers what a new entry is made of: from the flags of `smith enroll`, from a person at a terminal, and
// from the monitoring. Each answer is checked as it comes, so that a slip shows before the next question.
import { readCoverage } from '../adapters/alerting/coverage.js';
import { addressOf } from '../adapters/alerting/servers.js';
import { faultProblem } from '../adapters/faults/examine.js';
import { faultSchema } from '../adapters/faults/kinds.js';
import type { Root } from '../adapters/root/root.js';
import { safeMessage } from '../domain/errors.js';
import { type Fields, isFields } from '../domain/json.js';
import { chooseAlert, fitting, labelNamedLike } from '../enroll/alerts.js';
import type { Enrolment } from '../enroll/entry.js';
import { allRules, possibleAlerts, readIntervals, type Server, serverAt, serverLabels } from '../enroll/monitoring.js';
import { type RegistryFile, requireFreeId } from '../enroll/registry-file.js';
import { faultFrom, idFrom, keysFrom, labelsFrom, usage } from '../enroll/request.js';
import type { GlobalOptions } from './context.js';
import { askChoice, askFaultKeys, askFaultType, askLabels, askText } from './enroll-prompts.js';
import { printProgress } from './output.js';
import { canPrompt } from './prompts.js';

export interface EnrollOptions extends GlobalOptions {
  rule?: string;
  prometheus?: string;
  alertmanager?: string;
  service?: string;
  owner?: string;
  fault?: string;
  set?: string[];
  label?: string[];
  key?: string[];
  print?: boolean;
}

/** The flags that are needed and were not given. */
function missingFlags(options: EnrollOptions, id: string | undefined, keys: Fields, defaults: Fields): string[] {
  const hasAddress = (source: unknown): boolean => isFields(source) && Boolean(source.url ?? source.url_env);
  const given = {
    ID: id,
    '--rule': options.rule,
    '--prometheus': options.prometheus ?? hasAddress(keys.probe),
    '--alertmanager': options.alertmanager ?? hasAddress(keys.alert_source),
    '--service': options.service ?? (isFields(keys.service_probe) ? keys.service_probe.type : defaults.service_probe),
    '--owner': options.owner ?? keys.owner ?? defaults.owner,
    '--fault': options.fault,
  };
  return Object.entries(given).flatMap(([flag, value]) => (value ? [] : [flag]));
}

async function askRule(root: Root, prometheus: Server): Promise<string> {
  const names = new Set((await allRules(prometheus)).map(({ name }) => name));
  if (names.size === 0) throw usage('This Prometheus has no alerting rules. Check its address.');
  // Coverage lists the unproven first, and reads only a server that needs no credentials or is in the registry.
  const covered = (await readCoverage(root, { prometheus: addressOf(prometheus.settings) }))?.rules ?? [];
  const order = new Set([...covered.map(({ name }) => name).filter((name) => names.has(name)), ...names]);
  const standings = new Map(covered.toReversed().map(({ name, standing }) => [name, standing]));
  const hintOf = (name: string): string | undefined => standings.get(name)?.replace('never', 'never proven');
  const choices = [...order].map((value) => ({ value, hint: hintOf(value) }));
  return askChoice('Which rule should the fault set off?', choices);
}

async function gatherFault({ home }: Root, { fault, set = [], print }: EnrollOptions, asks: boolean): Promise<Fields> {
  const type = fault || (await askFaultType());
  const problemWith = async (pairs: string[]): Promise<string | undefined> => {
    try {
      const spec = faultSchema.parse(faultFrom(type, pairs, home));
      return print ? undefined : await faultProblem(spec, home);
    } catch (error) {
      return safeMessage(error);
    }
  };
  return faultFrom(type, asks ? await askFaultKeys(type, set, problemWith) : set, home);
}

export async function gatherEnrolment(
  root: Root,
  file: RegistryFile,
  options: EnrollOptions,
  typedId: string | undefined,
): Promise<Enrolment & { notes: string[] }> {
  const { registry, defaults } = file;
  const asks = canPrompt() && !options.json;
  const keys = keysFrom(options.key ?? [], root.home);
  const given = labelsFrom(options.label ?? []);
  const missing = missingFlags(options, typedId, keys, defaults);
  if (missing.length > 0 && !asks)
    throw usage(
      `This also needs ${missing.join(', ')}. On a terminal, Smith asks for them. See "smith enroll --help".`,
    );
  const answer = async (
    flag: string,
    question: string,
    read?: (answer: string) => unknown,
  ): Promise<string | undefined> => (missing.includes(flag) ? askText(question, read) : undefined);

  const freeId = (typed: string): string => {
    requireFreeId(registry, idFrom(typed));
    return idFrom(typed);
  };
  const id = freeId(typedId || ((await answer('ID', 'What is the id of the new target?', freeId)) ?? ''));
  const fault = await gatherFault(root, options, asks);

  const sources = registry.targets
    .flatMap(({ probe, alert_source }): unknown[] => [probe, ...alert_source])
    .filter(isFields);
  const server = async (name: 'prometheus' | 'alertmanager', question: string, stated: unknown): Promise<Server> => {
    const at = (url: string | undefined): Server =>
      serverAt(
        `--${name}`,
        url,
        sources.filter((spec) => spec.type === name),
        stated,
        root.home,
      );
    return at(options[name] || (await answer(`--${name}`, question, at)));
  };
  const prometheus = await server('prometheus', 'What is the URL of Prometheus?', keys.probe);
  const rule = options.rule?.trim() || (await askRule(root, prometheus));
  if (!asks) printProgress('Reading the rule from Prometheus, and its route from Alertmanager…');
  const alerts = await possibleAlerts(prometheus, rule);
  const labels = { ...given, ...labelNamedLike(fitting(alerts, given), id) };
  const chosen = chooseAlert(alerts, asks ? await askLabels(alerts, labels) : labels);
  const alertmanager = await server('alertmanager', 'What is the URL of Alertmanager?', keys.alert_source);
  // A server's label is added only to an alert that has none of that name.
  const added = Object.entries(await serverLabels(prometheus)).filter(
    ([name]) => !(name in chosen.series || name in chosen.rule.labels),
  );
  const alert = { ...chosen, match: { ...chosen.match, ...Object.fromEntries(added) } };

  const isUrl = (url: string): unknown => serverAt('--service', url, [], {}, root.home);
  const service =
    options.service || (await answer('--service', 'Which URL shows whether users are still served?', isUrl));
  const owner = options.owner || (await answer('--owner', 'Which team owns it, and must sign it off?'));
  const { intervals, notes } = await readIntervals({ prometheus, alertmanager }, alert);
  return { id, owner, service, fault, prometheus, alertmanager, alert, intervals, keys, defaults, notes };
}

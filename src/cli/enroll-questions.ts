// This module gathers what a new entry is made of: from the flags of `smith enroll`, from the monitoring, and by asking
// on a terminal. Each answer is checked as it comes, so that a slip shows before the next question.

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { autocomplete, isCancel, log, select, text } from '@clack/prompts';
import { actionsFrom, faultFrom, idFrom, keysFrom, labelsFrom, merged } from '../enroll/enroll-request.js';
import {
  rulesAt,
  isUntrusted,
  possibleAlerts,
  readIntervals,
  type Server,
  serverAt,
  serverLabels,
} from '../enroll/monitoring.js';
import type { Enrolment } from '../enroll/new-entry.js';
import {
  chooseAlert,
  fitting,
  labelNamedLike,
  mayBeShown,
  type PossibleAlert,
  tellingLabels,
  valuesOf,
} from '../enroll/pick-alert.js';
import { type RegistryFile, requireFreeId } from '../enroll/registry-file.js';
import { faultProblem } from '../faults/actions.js';
import { FAULT_KINDS, faultSchema, listFaults } from '../faults/fault-kinds.js';
import { printProgress } from '../platform/output.js';
import type { Root } from '../platform/root.js';
import { ACTION_KEYS } from '../registry/target-schema.js';
import { readCoverage } from '../rules/coverage/read-coverage.js';
import type { Labels } from '../rules/engines/engine.js';
import type { RuleServer } from '../rules/path/target-rules.js';
import { faultFlags, type TestAdvice, testAdvice } from '../rules/test-advice.js';
import { EXIT, misuse, safeMessage, SmithError } from '../shared/errors.js';
import { type Fields, isFields } from '../shared/json.js';
import { oneLine } from '../shared/text.js';
import type { GlobalOptions } from './context.js';
import { canPrompt } from './prompts.js';

const output = process.stderr;

function answered<T>(answer: T | symbol): T {
  if (isCancel(answer)) throw new SmithError('Stopped. Nothing was changed.', EXIT.refused);
  return answer as T;
}

/** Asks until `read` takes the answer without throwing. */
export async function askText(message: string, read: (answer: string) => unknown = String): Promise<string> {
  const validate = (answer = ''): string | undefined => {
    try {
      return answer.trim() ? void read(answer.trim()) : 'Type an answer, or press Ctrl-C to stop.';
    } catch (error) {
      if (error instanceof SmithError) return error.message;
      throw error;
    }
  };
  return answered<string>(await text({ message, validate, output })).trim();
}

async function askChoice(message: string, choices: { value: string; hint?: string }[]): Promise<string> {
  const options = choices.map(({ value, hint }) => ({ value, label: oneLine(value), hint: hint && oneLine(hint) }));
  if (options.length <= 10) return answered<string>(await select({ message, options, output }));
  const validate = (value: unknown): string | undefined => (value ? undefined : 'Pick one of the list.');
  return answered<string>(await autocomplete({ message, options, maxItems: 10, validate, output }));
}

/** Adds labels to `given` until they leave one alert, or nothing tells those that are left apart. */
async function askLabels(alerts: PossibleAlert[], given: Labels): Promise<Labels> {
  const left = fitting(alerts, given);
  const [name] = tellingLabels(left);
  if (name === undefined) return given;
  const values = valuesOf(left, name);
  const message = `Which ${oneLine(name)} does the fault hit?`;
  const known = (value: string): void => {
    if (!values.includes(value)) throw new SmithError(`None of the rule's ${left.length} series has that value.`);
  };
  const value = values.every(mayBeShown)
    ? await askChoice(
        message,
        values.map((value) => ({ value })),
      )
    : await askText(`${message} Type the label's value as Prometheus shows it.`, known);
  return askLabels(alerts, { ...given, [name]: value });
}

const OWN_SCRIPTS = 'scripts';

/** Undefined for scripts of the user's own. */
async function askFaultType(suggested: string | undefined): Promise<string | undefined> {
  const kinds = listFaults().map(({ type, summary }) => ({
    value: type,
    hint: type === suggested ? `${summary}, which this rule measures` : summary,
  }));
  kinds.sort((a, b) => Number(b.value === suggested) - Number(a.value === suggested));
  const type = await askChoice('Which fault?', [
    ...kinds,
    { value: OWN_SCRIPTS, hint: 'An inject and a restore of your own' },
  ]);
  return type === OWN_SCRIPTS ? undefined : type;
}

const sets = (pairs: string[], key: string): boolean => pairs.some((pair) => pair.startsWith(`${key}=`));

/**
 * Adds to `given`, which is as `--set` takes it, each key that the kind needs, and any that is `suggested`. It asks again
 * for as long as `problemWith` finds one in the answers.
 */
async function askFaultKeys(
  type: string,
  given: string[],
  suggested: string[],
  problemWith: (pairs: string[]) => Promise<string | undefined>,
): Promise<string[]> {
  const keys = listFaults().find((kind) => kind.type === type.toLowerCase())?.keys ?? [];
  const missing = keys.filter(({ key, required }) => (required || sets(suggested, key)) && !sets(given, key));
  if (missing.length === 0) return given;
  for (;;) {
    const pairs = [...given];
    for (const { key, description } of missing) pairs.push(`${key}=${await askText(`${key}: ${description}`)}`);
    const problem = await problemWith(pairs);
    if (!problem) return pairs;
    log.warn(oneLine(problem), { output });
  }
}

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
  drills?: boolean;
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
    '--fault': options.fault ?? keys.inject ?? keys.restore,
  };
  return Object.entries(given).flatMap(([flag, value]) => (value ? [] : [flag]));
}

async function askRule(root: Root, { rules, title, source }: RuleServer): Promise<string> {
  const names = new Set(rules.map(({ name }) => name));
  if (names.size === 0) throw misuse(`This ${title} has no alerting rules. Check its address.`);
  // Coverage lists the unproven first.
  const servers = [{ name: title, source }];
  const covered = (await readCoverage(root, { servers }))?.rules ?? [];
  const order = new Set([...covered.map(({ name }) => name).filter((name) => names.has(name)), ...names]);
  const standings = new Map(covered.toReversed().map(({ name, standing }) => [name, standing]));
  const hintOf = (name: string): string | undefined => standings.get(name)?.replace('never', 'never proven');
  const choices = [...order].map((value) => ({ value, hint: hintOf(value) }));
  return askChoice('Which rule should the fault set off?', choices);
}

/** Undefined for scripts of the user's own. */
async function gatherFault(
  { home }: Root,
  { fault, set = [], print }: EnrollOptions,
  keys: Fields,
  asks: boolean,
  suggested: TestAdvice['fault'] = null,
): Promise<Fields | undefined> {
  const own = ACTION_KEYS.find((key) => key in keys);
  if (own && (fault || set.length > 0))
    throw misuse(
      `--key cannot set ${own} beside --fault or --set: a built-in fault brings its own. Keep one of the two.`,
    );
  const type = fault || (own ? undefined : await askFaultType(suggested?.type));
  if (type === undefined) return undefined;
  const problemWith = async (pairs: string[]): Promise<string | undefined> => {
    try {
      const spec = faultSchema.parse(faultFrom(type, pairs, home));
      return print ? undefined : await faultProblem(spec, home);
    } catch (error) {
      return safeMessage(error);
    }
  };
  // A disk needs one of two keys, so neither is required. Whoever gives no key is asked for the usual ones.
  const use =
    suggested?.type === type
      ? suggested
      : FAULT_KINDS.find(({ schema }) => schema.shape.type.value === type)?.moves?.[0];
  const usual = set.length === 0 ? (use?.set ?? []) : [];
  return faultFrom(type, asks ? await askFaultKeys(type, set, usual, problemWith) : set, home);
}

async function gatherScripts(keys: Fields, id: string, home: string, asks: boolean): Promise<Fields> {
  const given = { ...keys };
  for (const [key, does] of Object.entries({ inject: 'causes', restore: 'undoes' })) {
    if (key in given) continue;
    if (!asks) throw misuse(`Scripts of your own also need --key ${key}=PROGRAM, which ${does} the fault.`);
    const answer = await askText(`Which program ${does} the fault? Write one with arguments as [./node.sh, stop, b].`);
    Object.assign(given, keysFrom([`${key}=${answer}`], home));
  }
  return actionsFrom(given, id, home);
}

/** Asks for a CA until the server's certificate is trusted, and adds it to the server's keys. */
async function askAuthority(name: string, source: string, keys: Fields, at: () => Server, home: string): Promise<void> {
  const exists = (file: string): void => {
    if (!existsSync(file) && !existsSync(resolve(home, file))) throw misuse('There is no such file.');
  };
  while (await isUntrusted(at())) {
    const file = await askText(
      `No trusted authority signed the certificate of ${name}. Which PEM file holds its CA?`,
      exists,
    );
    keys[source] = merged(keys[source], keysFrom([`${source}.ca_file=${file}`], home)[source]);
  }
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
  if (missing.some((flag) => flag !== '--fault') && !asks)
    throw misuse(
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
  const gather = async (advice?: TestAdvice): Promise<Fields | undefined> => {
    if (advice && !asks) {
      const hint = advice.fault
        ? `For this rule's metrics, try: ${faultFlags(advice)}`
        : '"smith faults" lists the kinds.';
      throw misuse(`This also needs --fault. ${hint}`);
    }
    const fault = await gatherFault(root, options, keys, asks, advice?.fault);
    if (!fault) Object.assign(keys, await gatherScripts(keys, id, root.home, asks));
    return fault;
  };
  // A fault that is given is checked before any server is asked. One that is not waits for the rule, which may suggest it.
  const waitsForRule = missing.includes('--fault');
  const givenFault = waitsForRule ? undefined : await gather();

  const sources = registry.targets
    .flatMap(({ probe, alert_source }): unknown[] => [probe, ...alert_source])
    .filter(isFields);
  const server = async (name: 'prometheus' | 'alertmanager', question: string, source: string): Promise<Server> => {
    const at = (url: string | undefined): Server =>
      serverAt(
        `--${name}`,
        url,
        sources.filter((spec) => spec.type === name),
        keys[source],
        root.home,
      );
    const url = options[name] || (await answer(`--${name}`, question, at));
    if (asks)
      await askAuthority(name === 'prometheus' ? 'Prometheus' : 'Alertmanager', source, keys, () => at(url), root.home);
    return at(url);
  };
  const prometheus = await server('prometheus', 'What is the URL of Prometheus?', 'probe');
  if (!asks) printProgress('Reading the rule from Prometheus, and its route from Alertmanager…');
  const rules = await rulesAt(prometheus, keys.rule_source ?? defaults.rule_source, root.home);
  const alerts = await possibleAlerts(rules, options.rule?.trim() || (await askRule(root, rules)), root.home);
  const labels = { ...given, ...labelNamedLike(fitting(alerts, given), id) };
  const chosen = chooseAlert(alerts, asks ? await askLabels(alerts, labels) : labels);
  const fault = waitsForRule ? await gather(testAdvice(chosen.rule)) : givenFault;
  const alertmanager = await server('alertmanager', 'What is the URL of Alertmanager?', 'alert_source');
  // A server's label is added only to an alert that has none of that name.
  const added = Object.entries(serverLabels(rules)).filter(
    ([name]) => !(name in chosen.series || name in chosen.rule.labels),
  );
  const alert = { ...chosen, match: { ...chosen.match, ...Object.fromEntries(added) } };

  const isUrl = (url: string): unknown => serverAt('--service', url, [], {}, root.home);
  const service =
    options.service || (await answer('--service', 'Which URL shows whether users are still served?', isUrl));
  if (asks && service) {
    const at = (): Server => serverAt('--service', service, [], keys.service_probe, root.home);
    await askAuthority('the service', 'service_probe', keys, at, root.home);
  }
  const owner = options.owner || (await answer('--owner', 'Which team owns it, and must sign it off?'));
  const { intervals, notes } = await readIntervals(rules, alertmanager, alert, root.home);
  return { id, owner, service, fault, prometheus, alertmanager, alert, intervals, keys, defaults, notes };
}

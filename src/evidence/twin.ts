// This module weighs what a staging twin is worth to its prod target: whether it rehearses the same thing, and what it
// has proven.

import { type Scripts, scriptsReader } from '../faults/scripts/pinned-scripts.js';
import type { Root } from '../platform/root.js';
import type { Flaw } from '../platform/yaml/problem.js';
import { definitionHash } from '../registry/definition.js';
import { groupBy } from '../shared/group.js';
import { cardOf, type ProbeSpec, type Target } from '../shared/target.js';
import type { AuditLine } from './audit-lines.js';
import type { AuditLog } from './audit-log.js';
import { isDrill, type StoredRecord } from './record.js';
import { type GateCheck, isProof, pass, refuseAtGate, stagingPassCheck, whyDue } from './standing.js';
import { type Evidence, trustedRecords } from './trust.js';

// Twins differ in hosts and addresses by nature, so only kinds and names are compared, less the words that say where.
const PLACE = /^(prod|production|prd|staging|stage|stg|[a-z]?\d*)$/;

const wordsOf = (...texts: string[]): string[] =>
  texts.flatMap((text) => text.toLowerCase().split(/[^a-z0-9]+/)).filter((word) => !PLACE.test(word));

const readAlike = (a: string[], b: string[]): boolean => wordsOf(...a).join() === wordsOf(...b).join();

function isSameFault(prod: Target, twin: Target): boolean {
  if (prod.fault?.type !== twin.fault?.type) return false;
  if (prod.fault && prod.fault.mode === twin.fault?.mode) return true;
  return readAlike([prod.inject.name], [twin.inject.name]) || readAlike(prod.inject.run, twin.inject.run);
}

function isSameProbe(prod: ProbeSpec | undefined, twin: ProbeSpec | undefined): boolean {
  if (prod === undefined || twin === undefined) return prod === twin;
  if (typeof prod !== 'string' && typeof twin !== 'string') return prod.type === twin.type;
  if (typeof prod !== 'string' || typeof twin !== 'string') return false;
  return readAlike([prod], [twin]) || wordsOf(prod).some((word) => wordsOf(twin).includes(word));
}

const alertNames = ({ alert_source }: Target): string[] =>
  alert_source.flatMap(({ match }) => (match as { alertname?: string } | undefined)?.alertname ?? []);

/** Staging seldom pages anyone, so one kind of source in common is enough. */
function isSameAlert(prod: Target, twin: Target): boolean {
  const [names, twinNames] = [alertNames(prod), alertNames(twin)];
  const isSameRule = names.some((name) => twinNames.some((other) => readAlike([name], [other])));
  if (names.length > 0 && twinNames.length > 0 && !isSameRule) return false;
  return prod.alert_source.some(({ type }) => twin.alert_source.some((source) => source.type === type));
}

/** Undefined if the twin is like its prod target. */
function twinDifference(prod: Target, twin: Target): string | undefined {
  const alike = {
    fault: isSameFault(prod, twin),
    probe: isSameProbe(prod.probe, twin.probe),
    alert: isSameAlert(prod, twin),
  };
  const parts = Object.entries(alike).flatMap(([part, isAlike]) => (isAlike ? [] : part));
  if (parts.length === 0) return undefined;
  const listed = new Intl.ListFormat('en-GB').format(parts);
  return `The staging twin ${twin.id} has another ${listed}, so its PASS says little about ${prod.id}.`;
}

// Without `staging_pass_max_age_days` any PASS opens the `staging_pass` gate, so a weak one must at least be named.
const stagingRecords = ({ records }: Evidence): StoredRecord[] =>
  records.map(({ record }) => record).filter(({ env }) => env === 'staging');

const hashesOf = (twin: Target, scripts: Scripts): Scripts & { definitionHash: string } => ({
  definitionHash: definitionHash(twin),
  ...scripts,
});

/** Why the twin's PASS, if it has one, no longer shows much. */
function weakness(twin: Target, scripts: Scripts, records: StoredRecord[]): string | undefined {
  if (!records.some(isProof)) return undefined;
  const why = whyDue(records, { ...hashesOf(twin, scripts), retestDays: twin.retest_days, nowMs: Date.now() });
  return why && `The staging twin ${twin.id} is due. ${why}`;
}

/** Why the twin may have a later result than the PASS that this log shows. */
function unseenResult(twin: Target, { lines, joins, elsewhere }: AuditLog): string | undefined {
  const isResult = ({ event, target }: AuditLine): boolean => event === 'record' && target === twin.id;
  const passedAt = [...lines, ...elsewhere.flatMap((place) => place.lines)]
    .filter((line) => isResult(line) && line.verdict === 'PASS')
    .reduce((latest, { at }) => (at > latest ? at : latest), '');
  const later = elsewhere.find((place) => place.lines.some((line) => isResult(line) && line.at > passedAt));
  if (later) return `A later run of ${twin.id}, which did not pass, is on ${later.ref}.`;
  const isAfterPass = joins.some(({ missing_before }) => missing_before > passedAt);
  return isAfterPass ? `Audit lines are missing that may be later than the PASS of ${twin.id}.` : undefined;
}

export function stagingPassGate(root: Root, prod: Target, twin: Target): GateCheck {
  const evidence = trustedRecords(root, twin.id);
  // An id that was once a drill's keeps its records, and a drill is no rehearsal of a fault.
  const records = stagingRecords(evidence).filter((record) => isDrill(record) === (prod.drill !== undefined));
  const scripts = scriptsReader(root)(twin);
  const history = { records, ...hashesOf(twin, scripts), damaged: evidence.damage.map(({ path }) => path) };
  const check = stagingPassCheck(cardOf(prod), history, Date.now());
  if (!check.passed) return check;
  const unseen = unseenResult(twin, evidence.audit);
  if (unseen && prod.staging_pass_max_age_days !== undefined)
    return refuseAtGate(`${unseen} Run "smith run ${twin.id}" first.`);
  const warnings = [check.warning, unseen, weakness(twin, scripts, records), twinDifference(prod, twin)];
  return pass(check.detail, warnings.filter(Boolean).join(' '));
}

/** The evidence and the scripts are read once for a whole registry. */
const readByRegistry = new WeakMap<
  object,
  { records: Map<string, StoredRecord[]>; scriptsOf: ReturnType<typeof scriptsReader> }
>();

export function weakTwin(
  prod: Target,
  { root, targets }: { root: Root; targets: ReadonlyMap<string, Target> },
): Flaw[] {
  const twin = prod.env === 'prod' ? targets.get(prod.staging_twin ?? '') : undefined;
  if (!twin) return [];
  const { records, scriptsOf } = readByRegistry.get(targets) ?? {
    records: groupBy(stagingRecords(trustedRecords(root)), ({ target }) => target),
    scriptsOf: scriptsReader(root),
  };
  readByRegistry.set(targets, { records, scriptsOf });
  const advice: [message: string | undefined, fix: string][] = [
    [twinDifference(prod, twin), 'Name a twin that tries the same fault against the same monitoring.'],
    [weakness(twin, scriptsOf(twin), records.get(twin.id) ?? []), `Run "smith run ${twin.id}" before this target.`],
  ];
  return advice.flatMap(([message, fix]) => (message ? { path: ['staging_twin'], message, fix } : []));
}

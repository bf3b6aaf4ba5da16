// This module weighs what a staging twin's evidence is worth to its prod target, for the `staging_pass` gate and for
// `validate`. Without `staging_pass_max_age_days` any PASS opens the gate, so a weak one must at least be named.

import type { AuditLine } from '../../domain/audit.js';
import { isProof, whyDue } from '../../domain/evidence/standing.js';
import { twinDifference } from '../../domain/evidence/twin.js';
import { groupBy } from '../../domain/group.js';
import { type GateCheck, pass, refuseAtGate, stagingPassCheck } from '../../domain/history-gates.js';
import type { StoredRecord } from '../../domain/record.js';
import { cardOf, type Target } from '../../domain/target.js';
import { scriptsHash, scriptsHasher } from '../actions/pinned-scripts.js';
import { definitionHash } from '../config/definition.js';
import type { Flaw } from '../config/problem.js';
import type { Root } from '../root/root.js';
import type { AuditLog } from './audit-log.js';
import { type Evidence, trustedRecords } from './trust.js';

const stagingRecords = ({ records }: Evidence): StoredRecord[] =>
  records.map(({ record }) => record).filter(({ env }) => env === 'staging');

const hashesOf = (twin: Target, scripts: string | null): { definitionHash: string; scriptsHash: string | null } => ({
  definitionHash: definitionHash(twin),
  scriptsHash: scripts,
});

/** Why the twin's PASS, if it has one, no longer shows much. */
function weakness(twin: Target, scripts: string | null, records: StoredRecord[]): string | undefined {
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
  const records = stagingRecords(evidence);
  const scripts = scriptsHash(twin, root);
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
  { records: Map<string, StoredRecord[]>; hashScripts: ReturnType<typeof scriptsHasher> }
>();

export function weakTwin(
  prod: Target,
  { root, targets }: { root: Root; targets: ReadonlyMap<string, Target> },
): Flaw[] {
  const twin = prod.env === 'prod' ? targets.get(prod.staging_twin ?? '') : undefined;
  if (!twin) return [];
  const { records, hashScripts } = readByRegistry.get(targets) ?? {
    records: groupBy(stagingRecords(trustedRecords(root)), ({ target }) => target),
    hashScripts: scriptsHasher(root),
  };
  readByRegistry.set(targets, { records, hashScripts });
  const advice: [message: string | undefined, fix: string][] = [
    [twinDifference(prod, twin), 'Name a twin that tries the same fault against the same monitoring.'],
    [weakness(twin, hashScripts(twin), records.get(twin.id) ?? []), `Run "smith run ${twin.id}" before this target.`],
  ];
  return advice.flatMap(([message, fix]) => (message ? { path: ['staging_twin'], message, fix } : []));
}

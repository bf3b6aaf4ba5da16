// This module draws what the terminal shows of clones, cap requests and quarantines, and words the quota's replies.

import { fields, mark, screen, table, warning, wrap } from '../platform/screen.js';
import { plural } from '../shared/text.js';
import type { CloneStatus } from './clone-files.js';
import type { Quarantine } from './quarantine.js';
import type { CapRequest, QuotaReply } from './quota-state.js';
import { type CloneSummary, type Concern, needsRiskClass, ROLE_SUMMARIES } from './roles.js';

const quarantineNextStep = ({ target, state }: Quarantine): string =>
  state === 'proposed'
    ? `"smith quarantine approve ${target}" or "smith quarantine reject ${target}"`
    : `"smith quarantine release ${target}"`;

function card(quarantine: Quarantine): string[] {
  const { target, state, reason, by, since, evidence } = quarantine;
  return fields([
    ['Target', target],
    ['State', `${state}${by && ` by ${by} at ${since}`}; its runs are refused`],
    ['Reason', reason],
    ...evidence.map((line, index): [string, string] => [index === 0 ? 'Evidence' : '', line]),
    ['Next', quarantineNextStep(quarantine)],
  ]);
}

export function quarantineScreen(quarantines: Quarantine[]): string {
  const cards = quarantines.length > 0 ? quarantines.map(card) : [['No target is quarantined, and none is proposed.']];
  return screen('Quarantine', ...cards);
}

export function decisionText(outcome: 'approved' | 'rejected' | 'released', target: string): string {
  const text = {
    approved: `${target} is quarantined. Its runs are refused until "smith quarantine release ${target}".`,
    rejected: `The proposal is rejected, so ${target} may run again.`,
    released: `${target} is released from quarantine.`,
  }[outcome];
  return `${mark(true)} ${wrap(`${text} Commit audit.jsonl and quarantine/ in review-resilience/smith.`, 4)}`;
}

const CONCERNS_SHOWN = 3;

function cloneTable(clones: CloneSummary[]): string[] {
  const rows = clones.map(({ id, role, scope, since }) => [
    id,
    role,
    scope,
    `${since.slice(0, 19).replace('T', ' ')} UTC`,
  ]);
  return rows.length > 0 ? table(['Clone', 'Role', 'Scope', 'Since'], rows) : [];
}

function requestLine({ id, scope, cap, by, reason }: CapRequest): string {
  const approve = `smith approve ${id}${needsRiskClass(scope) ? ' --risk medium' : ''}`;
  const why = reason ? ` (${reason})` : '';
  return warning(
    `${by} asks for a cap of ${cap} on ${scope}${why}. Answer with "${approve}" or "smith decline ${id}".`,
  );
}

function quarantineLine(quarantine: Quarantine): string {
  const { target, state, reason } = quarantine;
  const standing = state === 'proposed' ? `A quarantine of ${target} is proposed` : `${target} is quarantined`;
  return warning(`${standing}. ${reason} Its runs are refused. Next: ${quarantineNextStep(quarantine)}.`);
}

const concernLine = ({ target, run_id, problems }: Concern): string =>
  warning(`An auditor has a concern about ${target} (run ${run_id}): ${problems.join(' ')}`);

/** Empty when there is nothing to say. */
export function cloneStatusLines({ clones, concerns, requests, quarantines }: CloneStatus): string[] {
  const earlier = concerns.length - CONCERNS_SHOWN;
  const notices = [
    ...quarantines.map(quarantineLine),
    ...requests.map(requestLine),
    ...concerns.slice(-CONCERNS_SHOWN).map(concernLine),
    ...(earlier > 0 ? [warning(`"smith status --json" lists ${earlier} more.`)] : []),
  ];
  return [...cloneTable(clones), ...(clones.length > 0 && notices.length > 0 ? [''] : []), ...notices];
}

const line = (passed: boolean, text: string): string => `${mark(passed)} ${wrap(text, 4)}`;
const counted = (clones: CloneSummary[]): string =>
  `${plural(clones.length, 'clone')}: ${clones.map(({ id }) => id).join(', ')}`;

export function quotaReplyText(reply: QuotaReply): string {
  switch (reply.outcome) {
    case 'refused':
      return line(false, `Refused${reply.anomaly ? ` (${reply.anomaly})` : ''}: ${reply.reason}`);
    case 'spawned': {
      const { id, role, scope } = reply.clone;
      return line(true, `Spawned ${id} on ${scope}. It ${ROLE_SUMMARIES[role]}. Its reports go to audit.jsonl.`);
    }
    case 'torn_down':
      return line(true, reply.clones.length > 0 ? `Tore down ${counted(reply.clones)}.` : 'That scope has no clones.');
    case 'cap_changed': {
      const evicted =
        reply.clones.length > 0 ? ` To fit it, the oldest were torn down (${counted(reply.clones)}).` : '';
      return line(true, `The cap of ${reply.scope} is now ${reply.cap}.${evicted}`);
    }
    case 'cap_requested':
      return `${line(true, 'A higher cap needs approval. The request is filed.')}\n${requestLine(reply.request)}`;
    case 'cap_declined':
      return line(true, `Declined ${reply.request.id}. The cap of ${reply.request.scope} stays as it is.`);
    case 'listed': {
      const none = ['No clones. Spawn one with "smith replicate --scope squad:OWNER --role observer".'];
      return screen(
        'Clones',
        reply.clones.length > 0 ? cloneTable(reply.clones) : none,
        reply.requests.map(requestLine),
      );
    }
  }
}

export function quotaReplyJson(reply: QuotaReply): unknown {
  if (reply.outcome === 'listed') return reply.clones;
  if (reply.outcome === 'spawned') return { outcome: reply.outcome, ...reply.clone };
  return 'request' in reply ? { outcome: reply.outcome, ...reply.request } : reply;
}

// This module writes what Temporal's UI shows of the quota and its clones, in Markdown.
import { type Charter, ROLE_SUMMARIES, type Trigger } from '../../domain/clones/clone.js';
import type { CapRequest, Clone, Policy, QuotaAuditEvent, QuotaState } from '../../domain/clones/quota-state.js';
import { needsRiskClass } from '../../domain/clones/scope.js';
import { codeSpan } from '../../domain/markup.js';

const CAUSES: Record<Trigger, string> = {
  manual: 'a person asked for it',
  run_burst: 'the squad started a burst of runs',
  risky_run: 'a run is on prod or has a high blast radius',
  guarded_refusal: 'a run was refused by `hard_deny` or `owner_signoff`',
  anomaly: 'a run raised an anomaly',
};

export const cloneSummary = ({ scope, role }: Charter): string => `Smith ${role} on ${codeSpan(scope, 80)}`;

export function cloneCard({ id, scope, role, trigger }: Pick<Clone, 'id' | 'scope' | 'role' | 'trigger'>): string {
  return [
    `A read-only **${role}** on ${codeSpan(scope)}. It ${ROLE_SUMMARIES[role]}.`,
    `It was spawned because ${CAUSES[trigger]}. To end it: ${codeSpan(`smith replicate --teardown --clone ${id}`)}.`,
  ].join('\n\n');
}

function requestLine({ id, scope, cap, by, reason }: CapRequest): string {
  const payload = JSON.stringify({ id, by: 'your name', risk: needsRiskClass(scope) ? 'medium' : undefined });
  const why = reason ? ` (${codeSpan(reason)})` : '';
  return `- ${codeSpan(by)} asks for a cap of ${cap} on ${codeSpan(scope)}${why}. Send the signal \`approve\` or \`decline\` with ${codeSpan(payload)}.`;
}

export function quotaPage({ clones, requests, caps }: QuotaState, policy: Policy, audit: QuotaAuditEvent[]): string {
  const section = (heading: string, lines: string[]): string[] => (lines.length > 0 ? [heading, lines.join('\n')] : []);
  const refusals = audit.flatMap((line) => (line.event === 'clone_refused' ? [`- ${codeSpan(line.reason)}`] : []));
  return [
    `**${clones.length} of ${policy.global_ceiling} clones**, at most ${policy.scope_cap} a scope.`,
    requests.length > 0 ? '**Awaiting a decision:**' : 'Awaiting events and requests. Nothing needs a decision.',
    requests.map(requestLine).join('\n'),
    ...section('**Just refused:**', refusals.slice(-3)),
    ...section(
      '**Clones:**',
      clones.map(
        ({ id, role, scope, leaving }) =>
          `- ${codeSpan(id)}: ${role} on ${codeSpan(scope)}${leaving ? ', leaving' : ''}`,
      ),
    ),
    ...section(
      '**Changed caps:**',
      Object.entries(caps).map(([scope, cap]) => `- ${codeSpan(scope)}: ${cap}`),
    ),
  ]
    .filter(Boolean)
    .join('\n\n');
}

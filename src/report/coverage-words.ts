// This module holds what the page, the Markdown and the terminal all say about the coverage of alerting rules.

import type { Coverage, CoveredRule, RuleStanding } from '../domain/alert-path/coverage.js';
import { dayOf } from '../domain/day.js';
import { plural } from '../domain/text.js';

export const RULE_MEANINGS: Record<RuleStanding, string> = {
  proven: 'fired in time in a PASS',
  failed: 'missed its SLA when last tried',
  stale: 'edited since its PASS, or due again',
  never: 'never proven',
};

export function coverageHeadline({ proven, total, percent, unreadable }: Coverage): string {
  const count = `${proven} of ${plural(total, 'alert rule')}`;
  const verb = proven === 1 || total === 1 ? 'is' : 'are';
  if (unreadable.length > 0) {
    return `The coverage of alert rules is not known${total > 0 ? `: ${count} that could be read ${verb} proven` : ''}.`;
  }
  return total === 0 ? 'Prometheus has no alert rule to count.' : `${count} ${verb} proven (${percent}%).`;
}

export const unreadableWords = ({ server, reason }: Coverage['unreadable'][number]): string =>
  `The rules of ${server} could not be read: it ${reason}.`;

export const RULE_HEADINGS = ['Rule', 'Standing', 'Severity', 'Group', 'Targets', 'Last proven'];

/** The server is named only where there are several. */
export function ruleRows({ rules }: Coverage): { rule: CoveredRule; cells: string[] }[] {
  const hasSeveral = rules.some(({ server }) => server !== rules[0]?.server);
  return rules.map((rule) => {
    const { name, standing, severity, group, server, targets, last_proven_at } = rule;
    const where = hasSeveral ? `${group}, in ${server}` : group;
    return {
      rule,
      cells: [name, standing, severity ?? '', where, targets.join(', '), last_proven_at ? dayOf(last_proven_at) : ''],
    };
  });
}

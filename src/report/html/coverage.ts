// This module draws the report's section on which alerting rules are proven.

import type { Coverage, CoveredRule, RuleStanding } from '../../domain/alert-path/coverage.js';
import { groupBy } from '../../domain/group.js';
import { plural } from '../../domain/text.js';
import { coverageHeadline, RULE_HEADINGS, RULE_MEANINGS, ruleRows, unreadableWords } from '../coverage-words.js';
import { type Markup, markup, percent } from './html.js';
import { badge, icon, type Sign } from './symbols.js';
import { targetAnchor } from './target.js';

/** In the order of the bar. */
const SIGNS: [RuleStanding, Sign][] = [
  ['proven', 'good'],
  ['failed', 'bad'],
  ['stale', 'stale'],
  ['never', 'none'],
];
const SIGN_OF = Object.fromEntries(SIGNS) as Record<RuleStanding, Sign>;
const MAX_UNFOLDED_RULES = 12;

function shares({ rules, total }: Coverage): Markup {
  const byStanding = groupBy(rules, ({ standing }) => standing);
  const counts = SIGNS.map(([standing, sign]) => ({ standing, sign, count: byStanding.get(standing)?.length ?? 0 }));
  const present = counts.filter(({ count }) => count > 0);
  const bars = present.map(({ sign, count }, index) => {
    const before = present.slice(0, index).reduce((sum, share) => sum + share.count, 0);
    return markup`<rect class="${sign}" x="${percent(before / total)}" width="${percent(count / total)}" height="100%"/>`;
  });
  return markup`
    <svg class="shares" aria-hidden="true">${bars}</svg>
    <p class="legend">${present.map(({ standing, sign, count }) => markup`<span>${icon(sign)}<b>${count}</b> ${RULE_MEANINGS[standing]}</span>`)}</p>`;
}

function ruleTable(rows: { rule: CoveredRule; cells: string[] }[]): Markup {
  const row = ({ rule, cells: [name, , severity, group, , provenOn] }: (typeof rows)[number]): Markup => markup`
    <tr>
      <th scope="row">${name}</th>
      <td>${badge(SIGN_OF[rule.standing], rule.standing)}</td>
      <td>${severity}</td>
      <td>${group}</td>
      <td>${rule.targets.map((id) => markup`<a href="#${targetAnchor(id)}">${id}</a> `)}</td>
      <td>${provenOn}</td>
    </tr>`;
  return markup`<table><thead><tr>${RULE_HEADINGS.map((heading) => markup`<th>${heading}</th>`)}</tr></thead><tbody>${rows.map(row)}</tbody></table>`;
}

/** `isPast` says that the report's period is over. */
export function coverageSection(coverage: Coverage, isPast: boolean): Markup {
  const { total, ignored, unreadable } = coverage;
  const rows = ruleRows(coverage);
  const folded = rows.slice(MAX_UNFOLDED_RULES);
  return markup`
    <section id="coverage">
      <h2>Alert coverage</h2>
      <div class="coverage">
        <h3>${coverageHeadline(coverage)}</h3>
        ${isPast && markup`<p class="note">These are today's rules, held against the runs until the end of the period.</p>`}
        ${unreadable.map((server) => markup`<p class="bad">${icon('bad')}${unreadableWords(server)}</p>`)}
        ${total > 0 && [shares(coverage), ruleTable(rows.slice(0, MAX_UNFOLDED_RULES))]}
        ${folded.length > 0 && markup`<details><summary>${plural(folded.length, 'more rule')}</summary>${ruleTable(folded)}</details>`}
        ${ignored.map(({ name, group, reason }) => markup`<p class="note">Left out: <b>${name}</b> (${group}). ${reason}</p>`)}
      </div>
    </section>`;
}

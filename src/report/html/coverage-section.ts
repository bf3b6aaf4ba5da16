// This module draws the report's section on which alerting rules are proven.

import {
  coverageLines,
  RULE_HEADINGS,
  RULE_MEANINGS,
  ruleRows,
  staleCauses,
  unreadableWords,
} from '../../rules/coverage/coverage-screen.js';
import type { Coverage, CoveredRule, RuleStanding } from '../../rules/coverage/coverage.js';
import { groupBy } from '../../shared/group.js';
import { plural } from '../../shared/text.js';
import { badge, icon, type Markup, markup, percent, type Sign } from './html.js';
import { fitting, leftOut, ROOM } from './room.js';
import { targetAnchor } from './target-card.js';

/** In the order of the bar. */
const SIGNS: [RuleStanding, Sign][] = [
  ['proven', 'good'],
  ['failed', 'bad'],
  ['stale', 'stale'],
  ['never', 'none'],
];
const SIGN_OF = Object.fromEntries(SIGNS) as Record<RuleStanding, Sign>;
/** A stage that is not here is only expected to work, and is not tested. */
const STAGE_SIGNS: Partial<Record<CoveredRule['firing' | 'delivery'], Sign>> = {
  seen: 'good',
  received: 'good',
  acknowledged: 'good',
  impossible: 'bad',
  blocked: 'bad',
  doubtful: 'warn',
  unknown: 'unsure',
};
const MAX_UNFOLDED_RULES = 12;
const MAX_LINKS = 20;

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

const links = (ids: string[]): Markup => markup`
  ${ids.slice(0, MAX_LINKS).map((id) => markup`<a href="#${targetAnchor(id)}">${id}</a> `)}
  ${ids.length > MAX_LINKS && `and ${ids.length - MAX_LINKS} more`}`;

function notes<T>(items: T[], words: (item: T) => Markup | string): Markup {
  const { drawn, left } = fitting(items, ROOM.ruleNotes, (item) => markup`<p class="note">${words(item)}</p>`);
  return markup`${drawn}${leftOut(left, 'more note', 'smith coverage')}`;
}

function ruleTable(rows: { rule: CoveredRule; cells: string[] }[]): Markup {
  const row = ({
    rule,
    cells: [name, , , arrival = '', severity, group, , provenOn],
  }: (typeof rows)[number]): Markup => markup`
    <tr>
      <th scope="row">${name}</th>
      <td>${badge(SIGN_OF[rule.standing], rule.standing)}</td>
      <td>${badge(STAGE_SIGNS[rule.firing] ?? 'none', rule.firing)}</td>
      <td>${badge(STAGE_SIGNS[rule.delivery] ?? 'none', arrival)}</td>
      <td>${severity}</td>
      <td>${group}</td>
      <td>${links([...rule.targets, ...rule.drills])}</td>
      <td>${provenOn}</td>
    </tr>`;
  const { drawn, left } = fitting(rows, ROOM.rules, row);
  return markup`<table class="rules"><thead><tr>${RULE_HEADINGS.map((heading) => markup`<th>${heading}</th>`)}</tr></thead><tbody>${drawn}</tbody></table>${leftOut(left, 'more rule', 'smith coverage')}`;
}

/** `isPast` says that the report's period is over. */
export function coverageSection(coverage: Coverage, isPast: boolean): Markup {
  const { total, ignored, unreadable } = coverage;
  const [headline, stages] = coverageLines(coverage);
  const rows = ruleRows(coverage);
  const folded = rows.slice(MAX_UNFOLDED_RULES);
  return markup`
    <section id="coverage">
      <h2>Alert coverage</h2>
      <div class="coverage">
        <h3>${headline}</h3>
        ${stages && markup`<p>${stages}</p>`}
        ${isPast && markup`<p class="note">These are today's rules, held against the runs until the end of the period.</p>`}
        ${unreadable.map((server) => markup`<p class="bad">${icon('bad')}${unreadableWords(server)}</p>`)}
        ${total > 0 && [shares(coverage), ruleTable(rows.slice(0, MAX_UNFOLDED_RULES))]}
        ${folded.length > 0 && markup`<details><summary>${plural(folded.length, 'more rule')}</summary>${ruleTable(folded)}</details>`}
        ${notes(staleCauses(coverage), String)}
        ${notes(ignored, ({ name, group, reason }) => markup`Left out: <b>${name}</b> (${group}). ${reason}`)}
      </div>
    </section>`;
}

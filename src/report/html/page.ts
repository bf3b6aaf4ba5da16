// This module lays the report out as one page, with the answer first and the evidence below it.

import { type Damage, placeOfDamage } from '../../evidence/audit-lines.js';
import type { ReportedFinding } from '../../findings/finding-status.js';
import { minuteOf, plural } from '../../shared/text.js';
import type { Report } from '../model.js';
import {
  answerOf,
  FINDING_HEADINGS,
  findingNote,
  shownStanding,
  type ShownStanding,
  STANDING_WORDS,
  trailWords,
  unknownTargetWords,
} from '../report-words.js';
import { controlsSection } from './controls-section.js';
import { coverageSection } from './coverage-section.js';
import { badge, icon, type Markup, markup, type Sign } from './html.js';
import { pageStart } from './page-start.js';
import { fitting, leftOut, ROOM } from './room.js';
import { runAnchor, STANDING_SIGNS, targetAnchor, targetCards } from './target-card.js';

const MAX_NAMES_ON_TILE = 8;

function damageNotice(damage: Damage[]): Markup {
  const { drawn, left } = fitting(
    damage,
    ROOM.damage,
    (found) => markup`<li><code>${placeOfDamage(found)}</code> ${found.problem}</li>`,
  );
  return markup`
    <section class="damage">
      <h2>${icon('bad')}The evidence is damaged in ${plural(damage.length, 'place')}</h2>
      <ul>${drawn}</ul>${leftOut(left, 'more place', 'smith verify')}
    </section>`;
}

function tile({ targets }: Report, standing: ShownStanding): Markup {
  const members = targets.filter((target) => shownStanding(target) === standing);
  const named = members.slice(0, MAX_NAMES_ON_TILE);
  const next = members[MAX_NAMES_ON_TILE];
  const sign = members.length > 0 ? STANDING_SIGNS[standing] : 'none';
  return markup`
    <div class="tile ${sign}">
      <p class="count">${members.length}</p>
      <h2>${icon(STANDING_SIGNS[standing])}${STANDING_WORDS[standing].name}</h2>
      <p class="note">${STANDING_WORDS[standing].meaning}</p>
      <ul>
        ${named.map(({ id, trends }) => {
          const shrinking =
            trends.some(({ warning }) => warning) &&
            markup`<small class="warn">${icon('warn')}margin shrinking</small>`;
          return markup`<li><a href="#${targetAnchor(id)}">${id}</a> ${shrinking}</li>`;
        })}
        ${next && markup`<li><a href="#${targetAnchor(next.id)}">and ${members.length - named.length} more</a></li>`}
      </ul>
    </div>`;
}

function board(report: Report): Markup {
  const present = new Set(report.targets.map(shownStanding));
  const ifAny = (...standings: ShownStanding[]): ShownStanding[] => standings.filter((it) => present.has(it));
  const shown: ShownStanding[] = [
    'proven',
    'blind',
    ...ifAny('late'),
    'never_tested',
    ...ifAny('stale', 'inconclusive'),
  ];
  return markup`<section class="board">${shown.map((standing) => tile(report, standing))}</section>`;
}

function findingRow(finding: ReportedFinding, drawnRuns: Set<string>): Markup {
  const { id, path, state, severity, target, what, answered_by } = finding;
  const openSign: Sign = severity === 'medium' ? 'warn' : 'bad';
  const sign = ({ open: openSign, closed: 'unsure', answered: 'good' } as const)[state];
  return markup`
    <li>
      ${badge(sign, severity)}
      <div>
        <p><a href="#${targetAnchor(target)}">${target}</a> ${what ?? 'No sound record tells of this finding.'}</p>
        <p class="note">
          ${findingNote(finding)}
          ${answered_by && drawnRuns.has(answered_by.path) && markup` · <a href="#${runAnchor(answered_by.path)}">see the PASS</a>`}
        </p>
        ${answered_by?.edit && markup`<p class="note warn">${icon('warn')}${answered_by.edit}</p>`}
        <p class="note"><code>${path ?? id}</code>${path === null && markup` (its file is missing)`}</p>
      </div>
    </li>`;
}

function findingSections({ findings }: Report, drawnRuns: Set<string>): Markup[] {
  return Object.entries(FINDING_HEADINGS).flatMap(([state, heading]) => {
    const own = findings.filter((finding) => finding.state === state);
    if (own.length === 0) return [];
    const { drawn, left } = fitting(own, ROOM.findings, (finding) => findingRow(finding, drawnRuns));
    return markup`<section><h2>${heading}</h2><ul class="findings">${drawn}</ul>${leftOut(left, 'more finding')}</section>`;
  });
}

function trail(report: Report): Markup {
  const { head, unchained } = report.trail;
  const { drawn, left } = fitting(unchained, ROOM.damage, (path) => markup`<li><code>${path}</code></li>`);
  return markup`
    <footer>
      <h2>Audit trail</h2>
      <p>${trailWords(report)}</p>
      ${report.unknown_targets.length > 0 && markup`<p>${unknownTargetWords(report)}</p>`}
      ${head && markup`<p>To check a copy of the files against this report:</p><pre>smith verify --head ${head}</pre>`}
      ${
        unchained.length > 0 &&
        markup`
        <p>These records are unchained: they hold only the base fields, and no audit line vouches for them.</p>
        <ul>${drawn}</ul>${leftOut(left, 'more record', 'smith verify')}`
      }
      <p class="note">Written by Smith on ${minuteOf(report.generated_at)}. A signed name comes with an SSH signature, which "smith verify" checks. A claimed name is only what somebody typed.</p>
    </footer>`;
}

/** One file that loads nothing and runs nothing. */
export function reportPage(report: Report): string {
  const { headline, detail } = answerOf(report);
  const { period, as_of, damage, targets, controls, coverage } = report;
  const { cards, drawnRuns } = targetCards(targets);
  const page = markup`
    ${pageStart('Resilience evidence', period.label, `${period.label} · as of ${minuteOf(as_of)}`)}
    <main>
      ${damage.length > 0 && damageNotice(damage)}
      <h1>${headline}</h1>
      <p class="lede">${detail}</p>
      ${targets.length > 0 && board(report)}
      ${controls.length > 0 && controlsSection(report)}
      ${findingSections(report, drawnRuns)}
      ${coverage && coverageSection(coverage, as_of !== report.generated_at)}
      ${targets.length > 0 && markup`<h2>Targets and their runs</h2>${cards}`}
    </main>
    ${trail(report)}
    </body></html>`;
  return `${page.source}\n`;
}

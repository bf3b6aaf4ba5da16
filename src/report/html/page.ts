// This module lays the report out as one page, with the answer first and the evidence below it.

import { createHash } from 'node:crypto';
import { type Damage, placeOfDamage } from '../../domain/audit.js';
import { minuteOf } from '../../domain/day.js';
import { plural } from '../../domain/text.js';
import type { ReportedFinding } from '../findings.js';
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
} from '../words.js';
import { coverageSection } from './coverage.js';
import { type Markup, markup } from './html.js';
import { STYLE } from './style.js';
import { badge, icon, type Sign, SYMBOLS } from './symbols.js';
import { runAnchor, STANDING_SIGNS, targetAnchor, targetCard } from './target.js';
import { TIMELINE_KEY } from './timeline.js';

/** In a longer report, only each target's latest run starts unfolded. */
const MAX_UNFOLDED_RUNS = 30;
const MAX_NAMES_ON_TILE = 8;

const POLICY = `default-src 'none'; style-src 'sha256-${createHash('sha256').update(STYLE).digest('base64')}'; base-uri 'none'; form-action 'none'`;

function damageNotice(damage: Damage[]): Markup {
  return markup`
    <section class="damage">
      <h2>${icon('bad')}The evidence is damaged in ${plural(damage.length, 'place')}</h2>
      <ul>${damage.map((found) => markup`<li><code>${placeOfDamage(found)}</code> ${found.problem}</li>`)}</ul>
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

function findingRow(finding: ReportedFinding): Markup {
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
          ${answered_by && markup` · <a href="#${runAnchor(answered_by.path)}">see the PASS</a>`}
        </p>
        ${answered_by?.edit && markup`<p class="note warn">${icon('warn')}${answered_by.edit}</p>`}
        <p class="note"><code>${path ?? id}</code>${path === null && markup` (its file is missing)`}</p>
      </div>
    </li>`;
}

function findingSections({ findings }: Report): Markup[] {
  return Object.entries(FINDING_HEADINGS).flatMap(([state, heading]) => {
    const rows = findings.filter((finding) => finding.state === state).map(findingRow);
    return rows.length === 0 ? [] : markup`<section><h2>${heading}</h2><ul class="findings">${rows}</ul></section>`;
  });
}

function* controls({ targets }: Report): Generator<Markup> {
  if (targets.length === 0) return;
  const runs = targets.reduce((sum, target) => sum + target.runs.length, 0);
  yield markup`<h2>Controls and their runs</h2>${runs > 0 && TIMELINE_KEY}`;
  for (const target of targets) yield targetCard(target, runs <= MAX_UNFOLDED_RUNS);
}

function trail(report: Report): Markup {
  const { head, unchained } = report.trail;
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
        <ul>${unchained.map((path) => markup`<li><code>${path}</code></li>`)}</ul>`
      }
      <p class="note">Written by Smith on ${minuteOf(report.generated_at)}. A signed name comes with an SSH signature, which "smith verify" checks. A claimed name is only what somebody typed.</p>
    </footer>`;
}

/** One file that loads nothing and runs nothing. It comes in pieces, since 10,000 runs make some 30 MB. */
export function* reportPage(report: Report): Generator<string> {
  const { headline, detail } = answerOf(report);
  yield markup`
    <!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8">
        <meta http-equiv="Content-Security-Policy" content="${POLICY}">
        <meta name="viewport" content="width=device-width, initial-scale=1">
        <title>Resilience evidence: ${report.period.label}</title>
        <style>${{ source: STYLE }}</style>
      </head>
      <body>
        ${SYMBOLS}
        <header class="masthead">
          <p><b>Smith</b> Resilience evidence</p>
          <p>${report.period.label} · as of ${minuteOf(report.as_of)}</p>
        </header>
        <main>
          ${report.damage.length > 0 && damageNotice(report.damage)}
          <h1>${headline}</h1>
          <p class="lede">${detail}</p>
          ${report.targets.length > 0 && [board(report), findingSections(report)]}
          ${report.coverage && coverageSection(report.coverage, report.as_of !== report.generated_at)}`.source;
  for (const piece of controls(report)) yield `${piece.source}\n`;
  yield `</main>${trail(report).source}</body></html>\n`;
}

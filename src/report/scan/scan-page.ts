// This module lays a scan out as one page, in the style of the report.

import type { Problem, ScannedRule } from '../../rules/scan/result.js';
import { iso, minuteOf, plural } from '../../shared/text.js';
import { badge, icon, type Markup, markup, type Sign } from '../html/html.js';
import { pageStart } from '../html/page-start.js';
import {
  causesIn,
  type Health,
  HEALTH_WORDS,
  healthOf,
  HEALTHS,
  ignoredText,
  placeOf,
  type Outline,
  unreadableText,
  UNTOLD,
  verdictOf,
} from './scan-outline.js';

const SIGNS: Record<Health, Sign> = { broken: 'bad', doubtful: 'warn', unknown: 'unsure', sound: 'good' };

function tile(health: Health, count: number): Markup {
  return markup`
    <div class="tile ${count > 0 ? SIGNS[health] : 'none'}">
      <p class="count">${count}</p>
      <h2>${icon(SIGNS[health])}${HEALTH_WORDS[health].name}</h2>
      <p class="note">${HEALTH_WORDS[health].meaning}</p>
    </div>`;
}

const problemLine = (problem: Problem): Markup =>
  markup`<p>${problem.message} <code class="note">${[problem.code, placeOf(problem)].filter(Boolean).join(' · ')}</code></p>`;

function section(health: Health, rules: ScannedRule[]): Markup | false {
  const { shared, own } = causesIn(rules);
  const sign = SIGNS[health];
  const rows = [
    ...shared.map(
      ({ problem, rules: sharing }) => markup`
      <li>${badge(sign, plural(sharing.length, 'rule'))}<div>${problemLine(problem)}<p class="note">${sharing.map(({ name }) => name).join(', ')}</p></div></li>`,
    ),
    ...own.map(
      ({ rule, problems }) => markup`
      <li>
        ${badge(sign, rule.severity ?? '')}
        <div>
          <p><b>${rule.name}</b> <span class="${sign}">${verdictOf(rule)}</span> <span class="note">· ${rule.group}</span></p>
          ${problems.map(problemLine)}
        </div>
      </li>`,
    ),
  ];
  const heading = health === 'sound' ? 'Worth knowing' : HEALTH_WORDS[health].name;
  return rows.length > 0 && markup`<section><h2>${heading}</h2><ul class="findings">${rows}</ul></section>`;
}

function table(headings: string[], rows: [name: string, ...cells: (Markup | string | number)[]][]): Markup {
  const body = rows.map(
    ([name, ...cells]) => markup`<tr><th scope="row">${name}</th>${cells.map((cell) => markup`<td>${cell}</td>`)}</tr>`,
  );
  return markup`<table><thead><tr>${headings.map((heading) => markup`<th>${heading}</th>`)}</tr></thead><tbody>${body}</tbody></table>`;
}

function whoIsTold({ told, untold }: Outline): Markup | false {
  const rows = [...told, ...(untold > 0 ? [{ receiver: UNTOLD, rules: untold, integrations: [] }] : [])];
  const drawn = table(
    ['Receiver', 'Rules', 'By'],
    rows.map(({ receiver, rules, integrations }) => [receiver, rules, integrations.join(', ')]),
  );
  return rows.length > 0 && markup`<section><h2>Who is told</h2><div class="coverage">${drawn}</div></section>`;
}

function everyRule({ rules, total, ignored }: Outline): Markup {
  const all = HEALTHS.flatMap((health) => rules[health]);
  const hasServers = new Set(all.map(({ server }) => server)).size > 1;
  const drawn = table(
    ['Rule', 'Firing', 'Delivery', 'Severity', 'Group', 'Receivers'],
    all.map((rule) => {
      const state = (text: string, good: string): Markup =>
        markup`<span class="${text === good ? '' : SIGNS[healthOf(rule)]}">${text}</span>`;
      const group = hasServers ? `${rule.group}, ${rule.server}` : rule.group;
      return [
        rule.name,
        state(rule.firing, 'possible'),
        state(rule.delivery, 'routed'),
        rule.severity ?? '',
        group,
        rule.receivers.join(', '),
      ];
    }),
  );
  return markup`
    <section>
      <h2>Every rule</h2>
      <div class="coverage">
        ${total > 0 && drawn}
        ${ignored.map((entry) => markup`<p class="note">Left out: ${ignoredText(entry)}</p>`)}
      </div>
    </section>`;
}

export function scanPage(outline: Outline, nowMs: number): string {
  const { headline, rules, total, ignored, unreadable } = outline;
  const when = minuteOf(iso(nowMs));
  return `${
    markup`
    ${pageStart('Alert scan', when, `as of ${when}`)}
    <main>
      <h1>${headline}</h1>
      ${unreadable.map((server) => markup`<p class="lede">${icon('bad')}${unreadableText(server)}</p>`)}
      ${total > 0 && markup`<section class="board">${HEALTHS.map((health) => tile(health, rules[health].length))}</section>`}
      ${HEALTHS.map((health) => section(health, rules[health]))}
      ${whoIsTold(outline)}
      ${total + ignored.length > 0 && everyRule(outline)}
    </main>
    <footer><p class="note">A scan only reads. It shows that an alert should arrive, and a run shows that it does.</p></footer>
    </body></html>`.source
  }\n`;
}

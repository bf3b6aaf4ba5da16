// This module draws the report's view by control: a table for each, whose heading repeats on every printed page.

import { basename } from 'node:path';
import { plural } from '../../shared/text.js';
import type { ControlTarget, ReportedControl } from '../controls.js';
import type { Report } from '../model.js';
import {
  controlNotes,
  controlTally,
  kindWords,
  latestWords,
  runCountWords,
  shownStanding,
  STANDING_WORDS,
  verifiesWords,
} from '../report-words.js';
import { badge, type Markup, markup } from './html.js';
import { fitting, leftOut, ROOM } from './room.js';
import { STANDING_SIGNS, targetAnchor } from './target-card.js';

const AS_CSV = 'smith report --out controls.csv';
const HEADINGS = ['Target, and what a PASS shows', 'Standing', 'Runs in the period', 'Open findings', 'Latest result'];

function row(target: ControlTarget): Markup {
  const { id, shows, why, latest, open_findings } = target;
  const standing = shownStanding(target);
  return markup`
    <tr>
      <th><a href="#${targetAnchor(id)}">${id}</a> <small>${kindWords(target)}</small><p>${shows}</p></th>
      <td>${badge(STANDING_SIGNS[standing], STANDING_WORDS[standing].name)}<p>${why}</p></td>
      <td>${runCountWords([target])
        .split(/[:,] /)
        .map((count) => markup`${count}<br>`)}</td>
      <td>${open_findings.length > 0 ? markup`<b class="bad">${plural(open_findings.length, 'finding')}</b>` : 'No finding'}</td>
      <td>
        ${latestWords(target)}
        ${latest && markup`<p><code>${basename(latest.record)}</code></p><p${!latest.verifies && markup` class="bad"`}>${verifiesWords(latest)}</p>`}
      </td>
    </tr>`;
}

function table(control: ReportedControl, room: number): Markup {
  const { drawn, left } = fitting(control.targets, room, row);
  return markup`
    <div class="control">
      <table>
        <colgroup>${HEADINGS.map(() => markup`<col>`)}</colgroup>
        <thead>
          <tr><td colspan="${HEADINGS.length}"><h3>${control.name}</h3><p>${controlTally(control)}</p></td></tr>
          <tr>${HEADINGS.map((heading) => markup`<th>${heading}</th>`)}</tr>
        </thead>
        <tbody>${drawn}</tbody>
      </table>
      ${leftOut(left, 'more target', AS_CSV)}
    </div>`;
}

export function controlsSection(report: Report): Markup {
  const { controls } = report;
  const rows = controls.reduce((sum, { targets }) => sum + targets.length, 0);
  // The rows get only some of the room, so that the last control's table still has a place.
  const roomOfRow = (ROOM.controls * 0.8) / rows;
  const { drawn, left } = fitting(controls, ROOM.controls, (it) => table(it, roomOfRow * it.targets.length));
  return markup`
    <section id="controls">
      <h2>Evidence by control</h2>
      <p>${controlNotes(report).join(' ')}</p>
      ${drawn}${leftOut(left, 'more control', AS_CSV)}
    </section>`;
}

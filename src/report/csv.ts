// This module lays the view by control out as CSV (RFC 4180), with one row for each target of each control.

import { oneLine } from '../shared/text.js';
import { runCount } from './controls.js';
import type { Report } from './model.js';
import { controlNotes, shownStanding, STANDING_WORDS } from './report-words.js';

/** Without it, Excel reads the file in the system's code page. */
const BYTE_ORDER_MARK = '\uFEFF';
/** What a spreadsheet would run as a formula, or turn into a number or a date, as it does 10.10 into 10.1. */
const NOT_TEXT = /^[=+\-@＝＋－＠]|^[\d(.$][\d\s.,:/()%e+-]*$/i;
/** Where semicolons part the cells, quotes in the middle of a line keep nothing together. */
const AFTER_SEMICOLON = /;(?=[ "]*[=+\-@＝＋－＠])/g;

const asText = (text: string): string => oneLine(text).replace(NOT_TEXT, "'$&").replace(AFTER_SEMICOLON, ";'");

/** A semicolon is quoted too, since it parts the cells in much of Europe. */
const field = (value: string | number): string =>
  /[",;]/.test(String(value)) ? `"${String(value).replaceAll('"', '""')}"` : String(value);

const line = (values: (string | number)[]): string => `${values.map(field).join(',')}\r\n`;

const HEADINGS = [
  ...['control', 'target', 'env', 'drill', 'shows', 'standing', 'why', 'latest_result', 'latest_date'],
  ...['runs', 'pass', 'fail', 'aborted', 'damaged', 'open_findings', 'finding_ids', 'run_id', 'record', 'verifies'],
  ...['period', 'as_of', 'audit_head', 'note'],
];

export function* controlsCsv(report: Report): Generator<string> {
  const { controls, period, as_of, trail } = report;
  const note = controlNotes(report).join(' ');
  yield BYTE_ORDER_MARK + line(HEADINGS);
  for (const { name, targets } of controls) {
    for (const target of targets) {
      const { id, env, drill, shows, why, latest, runs, open_findings } = target;
      const standing = STANDING_WORDS[shownStanding(target)].name;
      yield line([
        ...[name, id, env, drill ?? '', shows, standing, why, latest?.result ?? ''].map(asText),
        latest?.day ?? '',
        ...[runCount(target), runs.pass, runs.fail, runs.aborted, runs.damaged, open_findings.length],
        ...[open_findings.join(' '), latest?.run_id ?? '', latest?.record ?? ''].map(asText),
        latest ? (latest.verifies ? 'yes' : 'no') : '',
        ...[period.label, as_of, trail.head ?? '', note],
      ]);
    }
  }
}

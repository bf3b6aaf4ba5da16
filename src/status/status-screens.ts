// This module draws the screens of `smith status` and `smith list`.
import { cardFacts, NOT_RESTORED } from '../claims/summary.js';
import { cloneStatusLines } from '../clones/clone-screens.js';
import { placeOfDamage } from '../evidence/audit-lines.js';
import { type Cell, fields, paint, screen, table, verdictCell, warning } from '../platform/screen.js';
import type { TargetCard } from '../shared/target.js';
import { minuteOf } from '../shared/text.js';
import type { LastRun, Listing, Status } from './overview.js';

const NONE_ENROLLED = ['No targets are enrolled. To enroll one, see review-resilience/smith/README.md.'];

function lastRunCell({ last_verdict, last_run_at, last_restore_confirmed }: LastRun): Cell {
  if (last_run_at && last_restore_confirmed === false)
    return { text: `${NOT_RESTORED} (${last_verdict}) on ${minuteOf(last_run_at)}`, colour: paint.red };
  return last_verdict && last_run_at
    ? verdictCell(last_verdict, `${last_verdict} on ${minuteOf(last_run_at)}`)
    : { text: 'never run', colour: paint.dim };
}

export const troubleLines = ({ problems, damage }: Omit<Listing, 'targets'>): string[] =>
  [...problems, ...damage.map((found) => `Damaged: ${placeOfDamage(found)}: ${found.problem}`)].map(warning);

export function urgentLines({ in_flight, unrecovered, unreadable }: Status): string[] {
  const stranded = in_flight?.stranded
    ? [`The run on ${in_flight.target} is stranded: no worker is driving it, and its fault may be live.`]
    : [];
  const unconfirmed = unrecovered.map(
    ({ target, run_id }) => `${target} was ${NOT_RESTORED}: its recovery is not confirmed (run ${run_id}).`,
  );
  const urgent = [...stranded, ...unconfirmed].map((text) => `${text} Run "smith recover".`);
  return [...urgent, ...(unreadable ? [unreadable] : [])].map(warning);
}

export function statusScreen(status: Status): string {
  const { kill_switch, in_flight, game_day: day, targets } = status;
  const rows = targets.map((target) => [
    `${target.id}${target.drill ? ' (drill)' : ''}${target.enabled ? '' : ' (disabled)'}`,
    target.env,
    target.owner_signoff ? 'yes' : 'no',
    lastRunCell(target),
  ]);
  return screen(
    'Status',
    fields([
      [
        'Kill switch',
        kill_switch.engaged
          ? { text: `ENGAGED${kill_switch.reason ? `: ${kill_switch.reason}` : ''}`, colour: paint.red }
          : 'not engaged',
      ],
      [
        'In flight',
        in_flight ? `${in_flight.target}, ${in_flight.phase} since ${minuteOf(in_flight.since)}` : 'nothing',
      ],
      ['Run', in_flight?.run_id],
      ['Game day', day && `${day.id}, ${day.phase}: ${day.done} of ${day.targets.length} done`],
    ]),
    urgentLines(status),
    rows.length > 0
      ? table(['Target', 'Env', 'Sign-off', 'Last verdict'], rows)
      : status.problems.length > 0
        ? []
        : NONE_ENROLLED,
    cloneStatusLines(status),
    troubleLines(status),
  );
}

const fullCard = (target: TargetCard & LastRun): string[] =>
  fields([
    ...cardFacts(target),
    ['Enabled', target.enabled ? 'yes' : 'no'],
    ['Sign-off', target.owner_signoff ? 'yes' : 'no'],
    ['Staging twin', target.staging_twin],
    ['Schedule', target.schedule && `${target.schedule.cron} (${target.schedule.timezone})`],
    ['Last verdict', lastRunCell(target)],
  ]);

export function listScreen(listing: Listing): string {
  const isEmpty = listing.targets.length === 0 && listing.problems.length === 0;
  return screen('Targets', ...listing.targets.map(fullCard), isEmpty ? NONE_ENROLLED : [], troubleLines(listing));
}

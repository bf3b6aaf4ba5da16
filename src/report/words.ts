import { dayOf } from '../domain/day.js';
import { type Standing, STANDINGS } from '../domain/evidence/standing.js';
import type { SignalResult } from '../domain/record.js';
import { plural, seconds } from '../domain/text.js';
import type { ReportedFinding } from './findings.js';
import type { Report, ReportedTarget } from './model.js';
import type { Trend, TrendPoint } from './trend.js';

// What the page, the Markdown and the terminal all say.

export const STANDING_WORDS: Record<Standing, { name: string; meaning: string }> = {
  proven: { name: 'Proven', meaning: 'Broken on purpose, and noticed in time.' },
  blind: { name: 'Blind', meaning: 'It missed a signal, or it gave way.' },
  never_tested: { name: 'Never tested', meaning: 'Enrolled, but never yet put to the test.' },
  stale: { name: 'Stale', meaning: 'Its PASS is old, or of another definition.' },
  inconclusive: { name: 'Inconclusive', meaning: 'No sound run gives an answer.' },
  not_enrolled: { name: 'Not enrolled', meaning: 'Disabled, or not in the registry.' },
};

export const FINDING_HEADINGS: Record<ReportedFinding['state'], string> = {
  open: 'Open findings',
  closed: 'Closed, with no later PASS',
  answered: 'Answered by a later PASS',
};

export const SIGNAL_NAMES: Record<Trend['signal'], string> = { detection: 'Detection', alert: 'Alert' };

export function answerOf({ summary, findings, targets }: Report): { headline: string; detail: string } {
  const enrolled = targets.length - summary.not_enrolled;
  if (enrolled === 0) {
    return { headline: 'No targets are enrolled.', detail: 'See review-resilience/smith/README.md to enroll one.' };
  }
  const others = STANDINGS.filter((it) => it !== 'proven' && it !== 'not_enrolled' && summary[it] > 0).map(
    (it) => `${summary[it]} ${STANDING_WORDS[it].name.toLowerCase()}`,
  );
  const open = findings.filter(({ state }) => state === 'open').length;
  const shrinking = targets.filter(({ trends }) => trends.some(({ warning }) => warning)).length;
  const sentences = [
    others.length > 0 && `${new Intl.ListFormat('en-GB').format(others)}.`,
    open === 0 ? 'No finding is open.' : `${plural(open, 'finding')} ${open === 1 ? 'is' : 'are'} open.`,
    shrinking > 0 && `The margin to an SLA is shrinking on ${plural(shrinking, 'control')}.`,
  ];
  const verb = summary.proven === 1 || enrolled === 1 ? 'is' : 'are';
  return {
    headline: `${summary.proven} of ${plural(enrolled, 'control')} ${verb} proven.`,
    detail: sentences.filter(Boolean).join(' '),
  };
}

export function signalWords({ fired, within_sla, elapsed_s }: SignalResult): string {
  if (!fired) return 'not seen';
  return `${elapsed_s === null ? 'seen' : seconds(elapsed_s)}${within_sla ? '' : ', past its SLA'}`;
}

export const pointWords = ({ elapsed_s, sla_s }: TrendPoint): string =>
  elapsed_s === null ? `never came (SLA ${seconds(sla_s)})` : `${seconds(elapsed_s)} of ${seconds(sla_s)}`;

export function factsOf({ about }: ReportedTarget): string[] {
  if (!about) return [];
  const { env, system, owner, control } = about;
  return [env, system, ...(owner ? [owner] : []), ...(control ? [`attests ${control}`] : [])];
}

export function findingNote({ timestamp, owner, status, answered_by }: ReportedFinding): string {
  const answer = answered_by ? ` · passed ${dayOf(answered_by.timestamp)}` : '';
  return `Raised ${dayOf(timestamp)}${answer} · ${owner} · status: ${status}`;
}

export function trailWords({ trail, damage }: Report): string {
  const checked = `${plural(trail.audit_lines, 'audit line')} and ${plural(trail.records, 'record')}`;
  return damage.length > 0
    ? `${checked} are sound. The damage is named at the top, and no damaged record counts here.`
    : `${checked} were checked for this report. The chain is whole, each record in it matches its hash, and each verdict follows from its timeline.`;
}

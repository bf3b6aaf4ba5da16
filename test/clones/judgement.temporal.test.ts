import { describe, expect, it } from 'vitest';
import {
  approvalProblems,
  closingReport,
  quarantineReason,
  noteBaseline,
  noteRound,
  refusalProblems,
  type Watch,
} from '../../src/clones/role-checks.js';
import type { Anomaly } from '../../src/clones/roles.js';
import type { AuditLine } from '../../src/evidence/audit-lines.js';
import type { RunRecord } from '../../src/evidence/record.js';
import type { ProbeStatus } from '../../src/shared/readings.js';

describe('an observer', () => {
  const sample = (status: ProbeStatus, sampledAt = 60_000) => [
    { target: 'b', probe: 'probe' as const, status, sampledAt },
  ];
  function watchAfter(before: ProbeStatus | undefined): Watch {
    const watch = { run_id: 'run-1', target: 'a', faultAt: 60_000, tracks: [], leftOut: 0 };
    if (before) noteBaseline(watch, sample(before));
    return watch;
  }

  it.each<[ProbeStatus | undefined, ProbeStatus, boolean]>([
    ['up', 'degraded', true],
    ['degraded', 'down', true],
    [undefined, 'down', true],
    ['down', 'down', false],
    ['up', 'unknown', false],
    ['unknown', 'up', false],
  ])('takes %s and then %s for damage: %s', (before, during, isDamage) => {
    expect(noteRound(watchAfter(before), sample(during)) !== undefined).toBe(isDamage);
  });

  it('reports the same damage once, and does not blame the fault for an older sample', () => {
    const watch = watchAfter(undefined);
    const rounds = [sample('down', 1000), sample('down'), sample('down')].map(
      (round) => noteRound(watch, round)?.result,
    );
    expect(rounds).toEqual([undefined, 'collateral_damage', undefined]);
  });

  it('does not count a neighbour that it could not read as unharmed', () => {
    const watch = watchAfter('up');
    noteRound(watch, sample('unknown'));
    expect(closingReport(watch)).toMatchObject({
      summary: expect.stringContaining('0 neighbours sampled'),
      details: ['The probe of b gave no usable sample.'],
    });
  });
});

describe('an auditor', () => {
  const record = {
    run_id: 'run-1',
    blast_radius: 'high',
    approved_by: 'reviewer',
    timeline: { inject_at: 1 },
  } as RunRecord;
  const log = (...events: string[]) =>
    events.map((event): AuditLine => ({
      event,
      run_id: 'run-1',
      target: 'a',
      by: 'reviewer',
      at: '',
      prev: null,
      hash: '',
    }));

  it('has no doubt of an approved run, a trivial one or a logged refusal', () => {
    expect(approvalProblems(record, log('approval', 'inject'))).toEqual([]);
    expect(approvalProblems({ ...record, blast_radius: 'trivial' }, log('inject'))).toEqual([]);
    expect(refusalProblems('a', 'run-1', log('refusal'))).toEqual([]);
  });

  it.each([
    [/no approval/, approvalProblems(record, log('inject'))],
    [/before it was approved/, approvalProblems(record, log('inject', 'approval'))],
    [/more than one inject/, approvalProblems(record, log('approval', 'inject', 'inject'))],
    [/different approvers/, approvalProblems({ ...record, approved_by: 'cy' }, log('approval', 'inject'))],
    [/no line for this refusal/, refusalProblems('a', 'run-1', [])],
    [/yet it injected/, refusalProblems('a', 'run-1', log('inject', 'refusal'))],
  ])('says %s', (expected, doubts) => {
    expect(doubts).toEqual([expect.stringMatching(expected)]);
  });
});

describe('an investigator', () => {
  const dossier = (anomalies: Anomaly[], decided = false) => ({
    runs: anomalies.map((anomaly) => ({
      run_id: null,
      timestamp: '',
      verdict: 'ABORTED' as const,
      anomalies: [anomaly],
    })),
    health: null,
    decided,
  });
  const breach = 'blast-radius-exceeded';

  it('proposes a quarantine after an unconfirmed restore, a failure to deny, or three troubled runs', () => {
    expect(quarantineReason(dossier([]), ['restore-unconfirmed'])).toMatch(/not confirmed/);
    expect(quarantineReason(dossier(['failed-open']), [])).toMatch(/failed open/);
    expect(quarantineReason(dossier([breach, 'probe-flapping', breach]), [breach])).toMatch(/last 3 runs/);
  });

  it('proposes none for two breaches, or for what a person has decided on', () => {
    expect(quarantineReason(dossier([breach, breach]), [breach])).toBeUndefined();
    expect(quarantineReason(dossier(['restore-unconfirmed', breach, breach], true), [])).toBeUndefined();
  });
});

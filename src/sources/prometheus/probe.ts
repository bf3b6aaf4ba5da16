// This module is the Prometheus probe. Its expression says what is healthy (`query`) or what is not (`down_when`), and
// either way a result is `up` only where its basis could have shown otherwise.

import { openApi, skewFrom } from '../../platform/http/api.js';
import { Unreadable } from '../../platform/http/failure.js';
import type { Reference } from '../../shared/readings.js';
import { probeKind, type KnownSample } from '../source-kind.js';
import { prometheusCaveats, prometheusWarnings } from './advice.js';
import {
  blindness,
  type QueryBasis,
  hasFewer,
  IDLE,
  idleIn,
  inputCounts,
  readBasis,
  referenceOf,
} from './freshness.js';
import { expressionOf, prometheusSchema, type PrometheusSpec } from './probe-keys.js';
import { partsOf } from './promql.js';
import { askQuery, type Result } from './query.js';

type Shown = KnownSample['status'] | 'absent';

const missing = (detail: string): Unreadable => new Unreadable(detail, 'missing');
const ABSENT_FIX = 'if that means down, set when_absent: down';

function shownBy({ series }: Result, spec: PrometheusSpec): Shown {
  const values = series.map(({ value }) => value);
  if (values.length === 0) return spec.down_when ? 'up' : 'absent';
  if (spec.down_when && !values.every(Number.isNaN)) return 'down';
  if (values.some(Number.isNaN)) throw missing('gave a value that is not a number');
  if (values.some((value) => value < 0 || value > 1)) {
    throw new Unreadable(
      'gave a value outside 0 to 1; end the query with what is healthy, such as ">= bool 99", or use down_when',
    );
  }
  if (values.every((value) => value === 1)) return 'up';
  return values.every((value) => value === 0) ? 'down' : 'degraded';
}

interface Reading {
  shown: Shown;
  series: number;
  basis: QueryBasis;
  startedAt: number;
}

function sampleOf(
  { shown, series, basis, startedAt }: Reading,
  spec: PrometheusSpec,
  baseline?: Reference,
): KnownSample {
  const counts = referenceOf(basis, spec.down_when ? 0 : series);
  const compared = basis.operands.filter(({ isDivisor }) => !isDivisor);
  const [oldest, newest] = [basis.scrapeTimes[0], basis.scrapeTimes.at(-1)];
  const isGone = basis.inputs.length > 0 && basis.inputs.every(({ count }) => count === 0);
  const isShort = hasFewer(counts, baseline);
  const bad = (status: 'down' | 'degraded', why: string, sampledAt: number | undefined): KnownSample =>
    // A series that has gone has no scrape, so its absence is dated when it was seen.
    ({ status, why, sampledAt: isShort || sampledAt === undefined ? startedAt : sampledAt, latencyMs: null });

  if (shown === 'down' || shown === 'degraded') {
    if (!spec.down_when && idleIn(compared) > Number(baseline?.idle_compared ?? 0)) throw missing(IDLE);
    if (spec.down_when) return bad(shown, 'met its down_when', newest);
    // `down` speaks for every series, whereas one new scrape is enough to make a set `degraded`.
    return shown === 'down' ? bad(shown, 'gave 0', oldest) : bad(shown, 'gave less than 1', newest);
  }
  if (spec.when_absent === 'down') {
    if (isGone && (isShort || oldest === undefined)) return bad('down', 'has no series', undefined);
    // VictoriaMetrics leaves NaN out, so an empty result may be that of no traffic.
    const isLost = hasFewer(inputCounts(basis), baseline) || !blindness(basis, baseline);
    if (shown === 'absent' && isLost) return bad('down', 'has no series', undefined);
    if (shown === 'up' && isShort) return bad('degraded', 'has fewer series than at baseline', undefined);
  }
  const blind = blindness(basis, baseline);
  if (shown === 'absent') throw missing(blind ?? `has no series for the query; ${ABSENT_FIX}`);
  if (isShort) throw missing(`has fewer series than at baseline; ${ABSENT_FIX}`);
  if (oldest === undefined)
    throw missing('has no scrape time for the query; check its selectors, or set freshness_query');
  if (blind) throw missing(blind);
  const reference = { ...counts, idle: idleIn(basis.operands), idle_compared: idleIn(compared) };
  return { status: 'up', sampledAt: oldest, latencyMs: null, reference };
}

export const prometheus = probeKind({
  schema: prometheusSchema,
  fastestPollSeconds: 0.5,
  caveats: prometheusCaveats,
  warnings: prometheusWarnings,
  async read(spec, { home }, baseline) {
    const expression = expressionOf(spec);
    const parts = partsOf(expression);
    const api = await openApi(spec, home);
    const startedAt = Date.now();
    let result = await askQuery(api, expression);
    const { askedAt } = result;
    // The query's own time is Prometheus's, whereas the Date header may be that of a proxy before it.
    const trip = { sentAt: startedAt, receivedAt: Date.now() };
    const skewMs = askedAt === undefined ? api.skewMs() : skewFrom(askedAt * 1000, trip, 1000);
    // A scrape is dated at its start and stored at its end. If one lands between these requests, its time must not
    // be put on the status before it, so the status is read on both sides of the time.
    for (let attempt = 0; attempt < 3; attempt++) {
      const [shown, series] = [shownBy(result, spec), result.series.length];
      const basis = await readBasis(api, parts, spec.freshness_query, askedAt);
      result = await askQuery(api, expression, askedAt);
      if (shownBy(result, spec) !== shown || result.series.length !== series) continue;
      return { ...sampleOf({ shown, series, basis, startedAt }, spec, baseline), ...(skewMs && { skewMs }) };
    }
    throw new Unreadable('gave different answers for the same moment');
  },
});

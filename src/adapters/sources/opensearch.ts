import * as z from 'zod';
import type { SeenAlert } from '../../domain/readings.js';
import { matching, text } from '../config/fields.js';
import { openApi } from '../http/api.js';
import { basic } from '../http/endpoint.js';
import { checkEndpointWithUrl, endpointFields } from '../http/settings.js';
import { eventFields, isForTarget, stateOfEvent } from './events.js';
import { alertKind, type AlertKind } from './kind.js';
import { valuesAt, type Match } from './matching.js';
import { allPages, partialResult } from './paging.js';
import { timeFrom } from './times.js';

const PAGE_SIZE = 500;
const TIME_FIELD = '@timestamp';

const fields = {
  ...endpointFields,
  ...eventFields,
  index: matching(/^(?!\.+$)[^\s/\\?#"<>|%]+$/, 'an index, an alias or a pattern, such as alerts-*'),
  query: text().optional(),
  time_field: text().optional(),
};

type Spec = z.output<z.ZodObject<typeof fields>> & { type: 'opensearch' | 'elasticsearch' };

const hitShape = z.object({ _source: z.record(z.string(), z.unknown()), sort: z.array(z.unknown()).optional() });
const replyShape = z.object({
  timed_out: z.boolean(),
  terminated_early: z.boolean().optional(),
  _shards: z.object({ total: z.number(), successful: z.number().optional(), failed: z.number() }),
  _clusters: z.object({ total: z.number(), successful: z.number() }).optional(),
  hits: z.object({ total: z.object({ value: z.number() }), hits: z.array(hitShape) }),
});

type Hits = z.output<typeof replyShape>['hits'];

async function openIndex(spec: Spec, home: string): Promise<(body: object) => Promise<Hits>> {
  const scheme = spec.type === 'elasticsearch' ? 'ApiKey' : 'Bearer';
  const authorization = (token: string): string => (token.includes(':') ? basic(token) : `${scheme} ${token}`);
  const api = await openApi(spec, home, { authorization });
  // Left alone, a search succeeds with shards missing, and with a pattern that fits no index.
  const query = Object.entries({ allow_partial_search_results: 'false', allow_no_indices: 'false' });
  return async (body) => {
    const json = { ...body, track_total_hits: true };
    const reply = await api.json(`/${spec.index}/_search`, replyShape, { query, json });
    const { total, failed, successful = total } = reply._shards;
    const lacksShards = total === 0 || failed > 0 || successful < total;
    const lacksClusters = reply._clusters && reply._clusters.successful < reply._clusters.total;
    if (reply.timed_out || reply.terminated_early || lacksShards || lacksClusters) throw partialResult();
    return reply.hits;
  };
}

/** A phrase is found in text and keyword fields alike. It may find too much, never too little. */
function phrasesFor(match: Match, targetId: string): object[] {
  if (!match) return [{ multi_match: { query: targetId, type: 'phrase', lenient: true } }];
  return Object.entries(match).map(([name, query]) => ({
    match_phrase: { [name]: { query, zero_terms_query: 'all' } },
  }));
}

/** A `.keyword` field is the index's exact copy of a text field, and is not in the document. */
const asStored = (match: Match): Match =>
  match && Object.fromEntries(Object.entries(match).map(([name, value]) => [name.replace(/\.keyword$/, ''), value]));

function alertFrom({ _source, sort }: z.output<typeof hitShape>, spec: Spec): SeenAlert {
  // Elastic Security moves @timestamp whenever it updates an alert. The sort key is the time as the index read it.
  const start = spec.time_field ? undefined : valuesAt(_source, 'kibana.alert.start')[0];
  const time = start ?? sort?.[0] ?? valuesAt(_source, spec.time_field ?? TIME_FIELD)[0];
  return { state: stateOfEvent(_source, spec.state_field), beganAt: timeFrom(time, 'time_field') };
}

const searchKind = (type: Spec['type']): AlertKind<Spec> =>
  alertKind<Spec>({
    schema: z.strictObject({ type: z.literal(type), ...fields }).superRefine(checkEndpointWithUrl),
    showsDelivery: false,

    async read(spec, { target, home }, sinceMs) {
      const search = await openIndex(spec, home);
      const time = spec.time_field ?? TIME_FIELD;
      const filter = [
        { range: { [time]: { gte: Math.floor(sinceMs), format: 'epoch_millis' } } },
        ...phrasesFor(spec.match, target.id),
        ...(spec.query ? [{ query_string: { query: spec.query } }] : []),
      ];
      const sort = [{ [time]: { order: 'asc', unmapped_type: 'date', numeric_type: 'date' } }];
      return allPages(0, async (from) => {
        const { total, hits } = await search({ from, size: PAGE_SIZE, sort, query: { bool: { filter } } });
        const ours = hits.filter((hit) => isForTarget(hit._source, asStored(spec.match), target.id));
        const end = from + hits.length;
        return { items: ours.map((hit) => alertFrom(hit, spec)), next: end < total.value ? end : undefined };
      });
    },

    async warnings(spec, { home }) {
      const search = await openIndex(spec, home);
      const has = async (query: object): Promise<boolean> => (await search({ size: 0, query })).total.value > 0;
      if (!(await has({ match_all: {} }))) return [];
      const used = [spec.time_field ?? TIME_FIELD, ...Object.keys(spec.match ?? {})];
      const found = await Promise.all(used.map((field) => has({ exists: { field } })));
      return used
        .filter((_, index) => !found[index])
        .map((field) => `No document in the index has the field "${field}". Check time_field and match.`);
    },
  });

export const opensearch = searchKind('opensearch');
export const elasticsearch = searchKind('elasticsearch');

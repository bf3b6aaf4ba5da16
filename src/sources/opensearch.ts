// This module is the alert source for an index of OpenSearch or Elasticsearch, whose documents are read as alerts.

import * as z from 'zod';
import { allPages, type Api, ifShown, openApi, partialResult } from '../platform/http/api.js';
import { basic, checkEndpointWithUrl, endpointFields } from '../platform/http/endpoint.js';
import { matching, text } from '../platform/yaml/fields.js';
import { type Match, timeFrom, valuesAt } from './alert-fields.js';
import { declaredBy } from './notices.js';
import { alertsInEvent, eventFields } from './siem-events.js';
import { alertKind, type AlertKind } from './source-kind.js';

const PAGE_SIZE = 500;
const TIME_FIELD = '@timestamp';
const NO_DOCUMENTS =
  'The index has no documents that this login can see. A system index reads as empty to an ordinary login, so its alerts would never be found.';

const fields = {
  ...endpointFields,
  ...eventFields,
  index: matching(/^(?!\.+$)[^\s/\\?#"<>|%]+$/, 'an index, an alias or a pattern, such as alerts-*').describe(
    'An index, alias or pattern.',
  ),
  query: text().optional().describe("Finds alerts, in Lucene's syntax."),
  time_field: text().optional().describe('Default: @timestamp.'),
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

const capabilitiesShape = z.object({ fields: z.record(z.string(), z.record(z.string(), z.unknown())) });

type Hits = z.output<typeof replyShape>['hits'];

function connect(spec: Spec, home: string): Promise<Api> {
  const scheme = spec.type === 'elasticsearch' ? 'ApiKey' : 'Bearer';
  const authorization = (token: string): string => (token.includes(':') ? basic(token) : `${scheme} ${token}`);
  return openApi(spec, home, { authorization });
}

async function search(api: Api, { index }: Spec, body: object): Promise<Hits> {
  // Left alone, a search succeeds with shards missing, and with a pattern that fits no index.
  const query = Object.entries({ allow_partial_search_results: 'false', allow_no_indices: 'false' });
  const reply = await api.json(`/${index}/_search`, replyShape, { query, json: { ...body, track_total_hits: true } });
  const { total, failed, successful = total } = reply._shards;
  const lacksShards = total === 0 || failed > 0 || successful < total;
  const lacksClusters = reply._clusters && reply._clusters.successful < reply._clusters.total;
  if (reply.timed_out || reply.terminated_early || lacksShards || lacksClusters) throw partialResult();
  return reply.hits;
}

type Reach = (field: string, query: object) => object;

/** A plain query finds nothing in a field that is mapped as nested, and says nothing of it. */
async function reachFor(api: Api, { index, match }: Spec): Promise<Reach> {
  const dotted = Object.keys(match ?? {}).filter((field) => field.includes('.'));
  const call = { query: Object.entries({ fields: dotted.join() }) };
  const mapped = dotted.length > 0 ? await ifShown(api, `/${index}/_field_caps`, capabilitiesShape, call) : undefined;
  const nested = Object.entries(mapped?.fields ?? {}).flatMap(([path, types]) => ('nested' in types ? [path] : []));
  return (field, query) => {
    const path = nested
      .filter((parent) => field.startsWith(`${parent}.`))
      .sort()
      .at(-1);
    return path ? { nested: { path, query, ignore_unmapped: true } } : query;
  };
}

/** A phrase is found in text and keyword fields alike. It may find too much, never too little. */
function phrasesFor(match: Match, targetId: string, reach: Reach): object[] {
  if (!match) return [{ multi_match: { query: targetId, type: 'phrase', lenient: true } }];
  return Object.entries(match).map(([name, query]) =>
    reach(name, { match_phrase: { [name]: { query, zero_terms_query: 'all' } } }),
  );
}

/** A `.keyword` field is the index's exact copy of a text field, and is not in the document. */
const asStored = (match: Match): Match =>
  match && Object.fromEntries(Object.entries(match).map(([name, value]) => [name.replace(/\.keyword$/, ''), value]));

const searchKind = (type: Spec['type']): AlertKind<Spec> =>
  alertKind<Spec>({
    schema: z.strictObject({ type: z.literal(type), ...fields }).superRefine(checkEndpointWithUrl),
    shows: 'notices',
    showsDelivery: false,
    fastestPollSeconds: () => 2,

    async read(spec, { target, home, code }, sinceMs) {
      const api = await connect(spec, home);
      const time = spec.time_field ?? TIME_FIELD;
      const filter = [
        { range: { [time]: { gte: Math.floor(sinceMs), format: 'epoch_millis' } } },
        ...phrasesFor(spec.match, code ?? target.id, await reachFor(api, spec)),
        ...(spec.query ? [{ query_string: { query: spec.query } }] : []),
      ];
      const sort = [{ [time]: { order: 'asc', unmapped_type: 'date', numeric_type: 'date' } }];
      const sought = {
        match: asStored(spec.match),
        stateField: spec.state_field,
        targetId: target.id,
        code,
        isOfEvents: !target.skips_rule,
        hasQuery: Boolean(spec.query),
        declared: declaredBy(spec),
      };
      const alerts = await allPages(0, async (from) => {
        const { total, hits } = await search(api, spec, { from, size: PAGE_SIZE, sort, query: { bool: { filter } } });
        // The sort key is the time as the index read it.
        const items = hits.flatMap(({ _source, sort: keys }) =>
          alertsInEvent(_source, sought, () => timeFrom(keys?.[0] ?? valuesAt(_source, time)[0], 'time_field')),
        );
        const end = from + hits.length;
        return { items, next: end < total.value ? end : undefined };
      });
      return { alerts, skewMs: api.skewMs() };
    },

    async warnings(spec, { home }) {
      const api = await connect(spec, home);
      const has = async (query: object): Promise<boolean> =>
        (await search(api, spec, { size: 0, query })).total.value > 0;
      if (!(await has({ match_all: {} }))) return [NO_DOCUMENTS];
      const reach = await reachFor(api, spec);
      const used = [spec.time_field ?? TIME_FIELD, ...Object.keys(spec.match ?? {})];
      const found = await Promise.all(used.map((field) => has(reach(field, { exists: { field } }))));
      return used
        .filter((_, index) => !found[index])
        .map((field) => `No document in the index has the field "${field}". Check time_field and match.`);
    },
  });

export const opensearch = searchKind('opensearch');
export const elasticsearch = searchKind('elasticsearch');

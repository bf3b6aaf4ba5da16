// This module is the engine of Grafana's own rules. They are pipelines over any data source, which Smith cannot run.

import * as z from 'zod';
import { sha256 } from '../../platform/digest.js';
import { ifShown, LONG_LIST_BYTES } from '../../platform/http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../../platform/http/endpoint.js';
import { type Connect, connectTo, readRules } from './engine-api.js';
import type { EngineKind, Rule } from './engine.js';

const definition = z.object({
  title: z.string(),
  is_paused: z.boolean().default(false),
  condition: z.unknown().optional(),
  data: z.unknown().optional(),
  no_data_state: z.unknown().optional(),
  exec_err_state: z.unknown().optional(),
  notification_settings: z.unknown().optional(),
});
const definitionsReply = z.record(
  z.string(),
  z.array(z.object({ name: z.string(), rules: z.array(z.object({ grafana_alert: definition })) })),
);

/** The list of rules leaves out their thresholds, so the hash takes in the definitions where they may be read. */
async function readDefinedRules(connect: Connect): Promise<Rule[]> {
  const rules = await readRules(connect, '/api/prometheus/grafana/api/v1/rules');
  const call = { maxBytes: LONG_LIST_BYTES };
  const folders = await ifShown(await connect(), '/api/ruler/grafana/api/v1/rules', definitionsReply, call);
  return rules.map((rule) => {
    const group = folders?.[rule.folder]?.find(({ name }) => name === rule.group);
    const namesakes = group?.rules.map((each) => each.grafana_alert).filter(({ title }) => title === rule.name);
    if (!namesakes?.length) return rule;
    const hash = sha256(JSON.stringify([rule.hash, namesakes.map(({ is_paused, ...rest }) => rest)]));
    return { ...rule, hash, isPaused: rule.isPaused || namesakes.every(({ is_paused }) => is_paused) };
  });
}

export const grafana: EngineKind = {
  title: 'Grafana',
  schema: z.strictObject({ type: z.literal('grafana'), ...endpointFields }).superRefine(checkEndpointWithUrl),
  open: (source, home) => ({
    rules: () => readDefinedRules(connectTo(source, home)),
    data: () => Promise.resolve(undefined),
    lastFired: () => Promise.resolve(undefined),
    timing: () => Promise.resolve({ jobs: undefined, evaluationSeconds: undefined, queryOffsetSeconds: undefined }),
    sending: () => Promise.resolve({ alertmanagers: undefined, externalLabels: {}, relabelling: [] }),
    ownLabels: ({ folder }) => ({ grafana_folder: folder }),
  }),
};

// This module is the engine of VictoriaMetrics' vmalert. It keeps no data, so queries go to `datasource`, or to its own
// address where VictoriaMetrics serves both.

import * as z from 'zod';
import { checkEndpointWithUrl, endpointFields, isWebAddress } from '../../platform/http/endpoint.js';
import { type Connect, connectTo, lastFiredIn, once, openData, readRules } from './engine-api.js';
import type { EngineKind, Sending } from './engine.js';

const datasource = z
  .strictObject(endpointFields)
  .superRefine(checkEndpointWithUrl)
  .optional()
  .describe("Where its queries go. Default: the probe's server.");

/** Its flags name its Alertmanagers, unless they leave that and relabelling to a file, which it does not show. */
async function readSending(connect: Connect): Promise<Sending> {
  const flags = (await (await connect()).fetch('/flags', { accept: [400, 401, 403, 404] })).body.toString();
  const flag = (name: string): string | undefined => new RegExp(`^-${name}="(.*)"$`, 'm').exec(flags)?.[1];
  // Behind VictoriaMetrics, the flags are that program's.
  const isShown = flag('datasource.url') !== undefined && !flag('notifier.config');
  const urls = flag('notifier.url')?.split(',') ?? [];
  return {
    alertmanagers: isShown && urls.every(isWebAddress) ? urls : undefined,
    // It lists its external labels among each rule's own.
    externalLabels: {},
    relabelling: isShown ? [] : undefined,
  };
}

export const vmalert: EngineKind = {
  title: 'vmalert',
  schema: z
    .strictObject({ type: z.literal('vmalert'), ...endpointFields, datasource })
    .superRefine(checkEndpointWithUrl),
  open(source, home) {
    const data = once(() => openData(connectTo(source.datasource ?? source, home), false));
    return {
      rules: () => readRules(connectTo(source, home), '/api/v1/rules'),
      data,
      async lastFired(seconds) {
        const fired = await lastFiredIn(await data(), seconds);
        // It writes ALERTS only with -remoteWrite.url, so an empty history may be no history.
        return fired?.length ? fired : undefined;
      },
      timing: () => Promise.resolve({ jobs: undefined, evaluationSeconds: undefined, queryOffsetSeconds: undefined }),
      sending: once(() => readSending(connectTo(source, home))),
      ownLabels: ({ group }) => ({ alertgroup: group }),
    };
  },
};

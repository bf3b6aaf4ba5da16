// This module starts the HAProxy lab.
import { type Lab, startExample } from '../lab/lab.js';

const NODE_EXPORTER = 'prometheus-node-exporter';

export const startLab = (signal?: AbortSignal): Promise<Lab> =>
  startExample(
    {
      folder: new URL('.', import.meta.url),
      programs: { socat: 'socat', [NODE_EXPORTER]: NODE_EXPORTER },
      servers: (address) => ({
        [NODE_EXPORTER]: [`--web.listen-address=${address(9100)}`, '--collector.disable-defaults', '--collector.cpu'],
      }),
    },
    signal,
  );

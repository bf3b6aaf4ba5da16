// This module words the quota's replies, as text and as JSON.
import { type CloneSummary, ROLE_SUMMARIES } from '../../domain/clones/clone.js';
import type { QuotaReply } from '../../domain/clones/quota-state.js';
import { plural } from '../../domain/text.js';
import { cloneTable, requestLine } from './clone-status.js';
import { mark, screen, wrap } from './screen.js';

const line = (passed: boolean, text: string): string => `${mark(passed)} ${wrap(text, 4)}`;
const counted = (clones: CloneSummary[]): string =>
  `${plural(clones.length, 'clone')}: ${clones.map(({ id }) => id).join(', ')}`;

export function quotaReplyText(reply: QuotaReply): string {
  switch (reply.outcome) {
    case 'refused':
      return line(false, `Refused${reply.anomaly ? ` (${reply.anomaly})` : ''}: ${reply.reason}`);
    case 'spawned': {
      const { id, role, scope } = reply.clone;
      return line(true, `Spawned ${id} on ${scope}. It ${ROLE_SUMMARIES[role]}. Its reports go to audit.jsonl.`);
    }
    case 'torn_down':
      return line(true, reply.clones.length > 0 ? `Tore down ${counted(reply.clones)}.` : 'That scope has no clones.');
    case 'cap_changed': {
      const evicted =
        reply.clones.length > 0 ? ` To fit it, the oldest were torn down (${counted(reply.clones)}).` : '';
      return line(true, `The cap of ${reply.scope} is now ${reply.cap}.${evicted}`);
    }
    case 'cap_requested':
      return `${line(true, 'A higher cap needs approval. The request is filed.')}\n${requestLine(reply.request)}`;
    case 'cap_declined':
      return line(true, `Declined ${reply.request.id}. The cap of ${reply.request.scope} stays as it is.`);
    case 'listed': {
      const none = ['No clones. Spawn one with "smith replicate --scope squad:OWNER --role observer".'];
      return screen(
        'Clones',
        reply.clones.length > 0 ? cloneTable(reply.clones) : none,
        reply.requests.map(requestLine),
      );
    }
  }
}

export function quotaReplyJson(reply: QuotaReply): unknown {
  if (reply.outcome === 'listed') return reply.clones;
  if (reply.outcome === 'spawned') return { outcome: reply.outcome, ...reply.clone };
  return 'request' in reply ? { outcome: reply.outcome, ...reply.request } : reply;
}

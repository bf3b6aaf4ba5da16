// This module sends one request. No redirect is followed, since it would carry the credentials along.

import type { Endpoint } from './endpoint.js';

export interface Request {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  /** The one of the host's addresses to ask. */
  address?: string;
  /** The largest reply to take, if not 10 MB. */
  maxBytes?: number;
  /** Where this says no, Smith hangs up once the status is known. */
  needsBody?: (status: number) => boolean;
}

export interface Reply {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string | undefined>;
  body: Buffer;
}

/** Loads undici. Every command that reads the registry imports this file, and few of them send. */
export const loadClient = (): Promise<typeof import('./exchange.js')> => import('./exchange.js');

export const send = async (endpoint: Endpoint, asked: Request, deadline: AbortSignal): Promise<Reply> =>
  (await loadClient()).exchange(endpoint, asked, deadline);

// This module tells how far a server's clock is from Smith's. It errs toward saying nothing: a reply was made at some
// moment of its round trip, so a slow one is no sign of a wrong clock.

import { CLOCK_SKEW_MS } from '../../domain/readings.js';
import type { Reply } from './request.js';

/** When a request left and its reply came, in epoch ms. */
export interface RoundTrip {
  sentAt: number;
  receivedAt: number;
}

/** The server's clock less Smith's, if it is surely off. The server's time was cut down to `resolutionMs`. */
export function skewFrom(serverAt: number, { sentAt, receivedAt }: RoundTrip, resolutionMs = 0): number | undefined {
  const least = serverAt - receivedAt;
  const most = serverAt + resolutionMs - sentAt;
  return least > CLOCK_SKEW_MS || most < -CLOCK_SKEW_MS ? Math.round((least + most) / 2) : undefined;
}

/** A reply from a cache has an Age, and the Date of when it was first made. */
export const skewOfReply = ({ headers }: Reply, trip: RoundTrip): number | undefined =>
  headers.age === undefined ? skewFrom(Date.parse(headers.date ?? ''), trip, 1000) : undefined;

// This module asks a service for a detail that not every server, proxy or login will show.

import * as z from 'zod';
import { HttpRefusal, type Api, type Query } from '../http/api.js';

/**
 * Undefined where the detail is refused for good, or has another form. A failure that may pass is thrown on, since one
 * bad moment must not hide the detail that speaks against an alert.
 */
export async function ifShown<T>(
  api: Api,
  path: string,
  shape: z.ZodType<T>,
  call: { query?: Query; headers?: Record<string, string> } = {},
): Promise<T | undefined> {
  try {
    return shape.safeParse(await api.json(path, z.unknown(), call)).data;
  } catch (error) {
    const isForGood = error instanceof HttpRefusal && (error.status < 500 || error.status === 501);
    if (isForGood && ![408, 429].includes(error.status)) return undefined;
    throw error;
  }
}

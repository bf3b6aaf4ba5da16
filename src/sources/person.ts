// This module is the alert source for a person, who shows that a drill reached them by answering with its code.

import * as z from 'zod';
import { Unreadable } from '../platform/http/failure.js';
import { alertFields, alertKind } from './source-kind.js';

export const person = alertKind({
  schema: z.strictObject({ type: z.literal('person'), name: alertFields.name }),
  shows: 'notices',
  showsDelivery: true,
  fastestPollSeconds: () => 0.5,
  read(_, { acknowledgement }) {
    const heard = acknowledgement?.();
    if (heard === 'locked') return Promise.reject(new Unreadable('had been given too many wrong codes'));
    return Promise.resolve({ alerts: heard ? [{ state: 'firing', beganAt: heard.at, acknowledged: heard }] : [] });
  },
});

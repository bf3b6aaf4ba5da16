// This module defines what a rule's proof rests on besides the rule's own text. A record holds it, so it holds hashes,
// codes and the names of receivers, and no address or label.

import * as z from 'zod';

export const fingerprintShape = z.object({
  /** A hash of where the server was, since a variable can come to name another. */
  address: z.string(),
  /** A hash of those that the rule reads, directly or through others. */
  recording_rules: z.string(),
  /** Of the slowest job that it reads. Null where the server does not show it. */
  scrape_s: z.number().nullable(),
  /** A hash of all the routes, and of what the server does to an alert's labels. Null if they could not be read. */
  routing: z.string().nullable(),
  /** The routes that its alerts take. */
  ways: z.array(z.object({ hash: z.string(), receiver: z.string() })),
  /** The codes of the problems that put it in doubt. */
  problems: z.array(z.string()),
});

export type Fingerprint = z.output<typeof fingerprintShape>;

// This module is the alert source for a mailbox, which shows that an alert reached people. It only examines the mailbox
// over IMAP, so no message is marked as read. Its libraries are large, and are loaded at the first read.

import type { HtmlToTextOptions } from 'html-to-text';
import type { ImapFlow, ImapFlowOptions } from 'imapflow';
import type { Email } from 'postal-mime';
import * as z from 'zod';
import { MAX_BYTES } from '../platform/decode.js';
import { certificateFields, certificatesFor, checkEndpoint, timeoutField } from '../platform/http/endpoint.js';
import { failureFrom, timedOut, Unreadable, unresolved } from '../platform/http/failure.js';
import { choice, envName, integer, matching, text } from '../platform/yaml/fields.js';
import { errorCode } from '../shared/errors.js';
import { isFields } from '../shared/json.js';
import { withoutAddresses, wordsField } from './alert-fields.js';
import { alertsInMessage, type Notice, noticesIn, searchFor, wordingFields } from './notices.js';
import { isSigned } from './slack-api.js';
import { alertKind, type FoundAlert, noticeFields } from './source-kind.js';

const schema = z
  .strictObject({
    type: z.literal('email'),
    host: matching(
      /^([\w.-]+|[\da-f]*:[\da-f]*:[\da-f:.]*)$/i,
      "the IMAP server's name, with no scheme, port or login",
    ).describe('The IMAP server.'),
    port: integer({ min: 1, max: 65_535 }).optional().describe('Default: 993 with implicit TLS, else 143.'),
    tls: choice(['implicit', 'starttls', 'none'])
      .optional()
      .describe('Default: implicit. With none, the password travels in the clear.'),
    user_env: envName().describe('A variable that holds the login.'),
    password_env: envName().describe('A variable that holds the password.'),
    mailbox: text({ max: 200 }).optional().describe('Default: INBOX.'),
    from: matching(/^[^\s@<>]+@[^\s@<>]+$/, "the sender's address alone, such as alerts@example.com")
      .optional()
      .describe('Only this sender counts. Set it if people write there too.'),
    timeout_seconds: timeoutField,
    ...certificateFields,
    ...noticeFields,
    ...wordingFields,
    match: wordsField,
  })
  .superRefine(checkEndpoint);

type Spec = z.output<typeof schema>;

const TIMEOUT_SECONDS = 10;
const MOST_MESSAGES = 1000;
/** A message's text comes before its attachments. */
const MESSAGE_BYTES = 1024 * 1024;
/** IMAP searches by the day, in the server's own zone. */
const SEARCH_MARGIN_MS = 86_400_000;
const NARROW = 'set from, give alerts a mailbox of their own, or shorten lookback_seconds';

interface Received {
  /** When the server took it in. Its Date header is only the sender's word. */
  at: number;
  source: Buffer;
}

function secretIn(name: string): string {
  const value = process.env[name]?.replace(/[\r\n]+$/, '');
  if (value) return value;
  throw new Unreadable(`needs the variable ${name}, which is not set`);
}

async function optionsFor(spec: Spec, home: string): Promise<ImapFlowOptions> {
  const { host, tls = 'implicit', port = tls === 'implicit' ? 993 : 143 } = spec;
  return {
    host,
    port,
    secure: tls === 'implicit',
    ...(tls !== 'implicit' && { doSTARTTLS: tls === 'starttls' }),
    tls: await certificatesFor(spec, home),
    auth: { user: secretIn(spec.user_env), pass: secretIn(spec.password_env) },
    logger: false,
    disableAutoIdle: true,
    disableCompression: true,
    maxResponseSize: MAX_BYTES,
  };
}

/** The server's own words can hold anything, so only the kind of failure is told. */
function failureOf(error: unknown, { user_env, password_env }: Spec): Unreadable {
  if (error instanceof Unreadable) return error;
  const { authenticationFailed, mailboxMissing, tlsFailed, responseStatus } = isFields(error) ? error : {};
  const code = errorCode(error);
  if (authenticationFailed) {
    return new Unreadable(
      `refused the login; check ${user_env} and ${password_env}, and that the account may use IMAP with a password`,
    );
  }
  if (mailboxMissing) return new Unreadable('has no such mailbox; check "mailbox", which is INBOX unless set');
  if (responseStatus) return new Unreadable('refused to show the mailbox; check that the account may read it');
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER') {
    return new Unreadable('does not begin with TLS on that port; check "port", or set tls: starttls');
  }
  if (tlsFailed && !code) return new Unreadable('does not offer STARTTLS; check "port" and "tls"');
  if (code === 'ENOTFOUND' || code === 'EAI_AGAIN') return unresolved();
  const failure = failureFrom(error);
  return /TLS|cert_file/.test(failure.message)
    ? failure
    : new Unreadable(`${failure.message}; check "host", "port" and "tls"`);
}

async function fetchSince(client: ImapFlow, { mailbox = 'INBOX', from }: Spec, sinceMs: number): Promise<Received[]> {
  await client.connect();
  await client.mailboxOpen(mailbox, { readOnly: true });
  const since = new Date(Math.max(0, sinceMs - SEARCH_MARGIN_MS));
  const found = await client.search({ since, ...(from && { from }) }, { uid: true });
  if (!Array.isArray(found)) throw new Unreadable('refused to search the mailbox; check that the account may read it');
  if (found.length === 0) return [];
  // A range, since a list of a busy day's messages is longer than a command may be.
  const range = `${found.reduce((a, b) => Math.min(a, b))}:*`;
  const wanted = new Set(found);
  const times = new Map<number, number>();
  for await (const { uid, internalDate } of client.fetch(range, { internalDate: true }, { uid: true })) {
    const at = new Date(internalDate ?? NaN).getTime();
    if (Number.isNaN(at)) throw new Unreadable('gave a message with no time of receipt');
    // That time is cut down to the second.
    if (wanted.has(uid) && at + 1000 > sinceMs) times.set(uid, at);
  }
  if (times.size > MOST_MESSAGES) throw new Unreadable(`has over ${MOST_MESSAGES} messages to read; ${NARROW}`);
  if (times.size === 0) return [];
  const messages = await client.fetchAll([...times.keys()], { source: { maxLength: MESSAGE_BYTES } }, { uid: true });
  return messages.flatMap(({ uid, source }) => {
    const at = times.get(uid);
    return source && at !== undefined ? [{ at, source }] : [];
  });
}

async function receivedSince(spec: Spec, home: string, sinceMs: number): Promise<Received[]> {
  const options = await optionsFor(spec, home);
  const client = new (await import('imapflow')).ImapFlow(options);
  let timer: NodeJS.Timeout | undefined;
  const broken = new Promise<never>((_, reject) => {
    client.on('error', reject);
    timer = setTimeout(reject, (spec.timeout_seconds ?? TIMEOUT_SECONDS) * 1000, timedOut('unanswered'));
  });
  try {
    return await Promise.race([fetchSince(client, spec, sinceMs), broken]);
  } catch (error) {
    throw failureOf(error, spec);
  } finally {
    clearTimeout(timer);
    client.close();
  }
}

const AS_SEEN: HtmlToTextOptions = {
  wordwrap: false,
  limits: { maxDepth: 200 },
  selectors: [
    { selector: 'a', options: { ignoreHref: true } },
    ...['img', 'title'].map((selector) => ({ selector, format: 'skip' })),
    ...['tr', 'h1', 'h2', 'h3', 'h4', 'h5', 'h6'].map((selector) => ({ selector, format: 'block' })),
    ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { prefix: '', suffix: ' ' } })),
  ],
};
/** Where a group's firing or resolved alerts begin: "[2] Firing" from Alertmanager, "2 firing instances" from Grafana. */
const SECTION = /^\W*(?:\d+\]? (firing|resolved)(?: (?:alert|instance)s?)?|(firing|resolved): \d+ alerts?)\W*$/i;
const ANSWER = /^(\[[^\]]*\] *)*(re|fwd?|aw|wg|sv|tr|rv|automatic reply|undeliverable) ?:/i;

/** A reply, a forward or a bounce quotes an alert, and is none. */
function isFromMonitor({ subject = '', headers, from }: Email, spec: Spec): boolean {
  const has = (name: string, form: RegExp): boolean =>
    headers.some(({ key, value }) => key === name && form.test(value));
  if (ANSWER.test(subject) || has('auto-submitted', /^auto-replied/i) || has('content-type', /^multipart\/report/i))
    return false;
  return !spec.from || from?.address?.toLowerCase() === spec.from.toLowerCase();
}

function noticesOf(subject: string, body: string): Notice[] {
  const lines = body.split(/\r?\n/).map((line) => line.trim());
  // What stands above the first section is about the group, and must not pass for one more alert.
  const firstSection = lines.findIndex((line) => SECTION.test(line));
  const own = lines.slice(Math.max(0, firstSection)).map((line) => line.replace(SECTION, '$1$2'));
  return subject.trim() ? [{ heading: [subject], body: own }] : noticesIn(own.join('\n'));
}

export const email = alertKind({
  schema,
  shows: 'notices',
  showsDelivery: true,
  groupsAlerts: true,
  isDownstream: true,

  async read(spec, { target, home, code }, sinceMs) {
    const received = await receivedSince(spec, home, sinceMs);
    const [{ default: PostalMime }, { compile }] = await Promise.all([import('postal-mime'), import('html-to-text')]);
    const textOf = compile(AS_SEEN);
    const search = searchFor(spec, { target, code });
    const alerts: FoundAlert[] = [];
    for (const { at, source } of received) {
      const message = await PostalMime.parse(source);
      if (!isFromMonitor(message, spec)) continue;
      const { subject = '', html, text: plain = '' } = message;
      const body = html?.trim() ? textOf(html) : plain;
      if (isSigned(`${subject}\n${body}`)) continue;
      const notices = noticesOf(withoutAddresses(subject, search.words), withoutAddresses(body, search.words));
      alerts.push(...alertsInMessage(notices, search).map((alert) => ({ ...alert, beganAt: at })));
    }
    return { alerts };
  },
});

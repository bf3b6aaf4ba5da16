// This module checks the library's arguments, which no compiler has seen if the caller is JavaScript.

import { misuse } from '../shared/errors.js';
import { isFields } from '../shared/json.js';
import { oneLine } from '../shared/text.js';
import type { ServerOptions } from './servers.js';

const isText = (value: unknown): boolean => typeof value === 'string' && value.trim() !== '';

const KINDS = {
  text: { name: 'a string that is not empty', fits: isText },
  texts: {
    name: 'an array of one or more strings',
    fits: (value) => Array.isArray(value) && value.length > 0 && [...(value as unknown[])].every(isText),
  },
  boolean: { name: 'true or false', fits: (value) => typeof value === 'boolean' },
  function: { name: 'a function', fits: (value) => typeof value === 'function' },
  // By its shape, since a test's sandbox may have a class of its own.
  signal: {
    name: 'an AbortSignal',
    fits: (value) => isFields(value) && 'aborted' in value && typeof value.addEventListener === 'function',
  },
} satisfies Record<string, { name: string; fits(value: unknown): boolean }>;

type Kinds<Options> = Record<keyof Options, keyof typeof KINDS>;

export const SERVER_KINDS: Kinds<ServerOptions> = {
  prometheus: 'text',
  vmalert: 'text',
  grafana: 'text',
  alertmanager: 'text',
  tokenEnv: 'text',
  headerEnv: 'texts',
  alertmanagerTokenEnv: 'text',
  alertmanagerHeaderEnv: 'texts',
  caFile: 'text',
  certFile: 'text',
  keyFile: 'text',
};

export function checkTarget(method: string, target: unknown): void {
  if (!isText(target)) throw misuse(`${method}() needs a target's id, as a string. status() lists the targets.`);
}

/** A value may be a secret, so none is repeated. */
export function checkOptions<Options>(method: string, options: Options, kinds: Kinds<Options>): void {
  const known = Object.keys(kinds).join(', ');
  if (Object.prototype.toString.call(options) !== '[object Object]')
    throw misuse(`${method}() takes its options as an object, with any of: ${known}.`);
  for (const [key, value] of Object.entries(options as object)) {
    if (!Object.hasOwn(kinds, key)) throw misuse(`${method}() has no option "${oneLine(key, 40)}". It has: ${known}.`);
    const { name, fits } = KINDS[kinds[key as keyof Options]];
    if (value !== undefined && !fits(value)) throw misuse(`The option ${key} of ${method}() must be ${name}.`);
  }
}

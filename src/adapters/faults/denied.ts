// This module applies the hard deny to a whole target, since a harmless `system` can still name a vault in its fault.
import { isSecretsManager } from '../../domain/hard-deny.js';
import type { Target } from '../../domain/target.js';
import { SSH_HOST } from './kind.js';
import { kindOf } from './kinds.js';

/** The way from the entry to the first key that names a secrets manager. */
export function deniedKey({ system, fault }: Target): string[] | undefined {
  if (isSecretsManager(system)) return ['system'];
  if (!fault) return undefined;
  const [key] = Object.entries(kindOf(fault).names(fault)).find(([, names]) => names.some(isSecretsManager)) ?? [];
  if (key) return ['fault', key];
  // The first label is the host's own name. The others are its domain.
  const [host = ''] = SSH_HOST.exec(fault.via?.ssh ?? '')?.groups?.host?.match(/^[a-z][\w-]*/i) ?? [];
  return isSecretsManager(host) ? ['fault', 'via', 'ssh'] : undefined;
}

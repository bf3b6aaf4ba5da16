// This module turns a target's `fault` into the three actions that a run knows: inject, restore and fault_check.
// Each carries its whole script, so a pinned definition restores without the registry or this release of Smith.
import type { Action, FaultSpec, Target } from '../../domain/target.js';
import type { Flaw } from '../config/problem.js';
import { COURIER } from './courier.js';
import { SSH_HOST } from './kind.js';
import { FAULT_KINDS, kindOf } from './kinds.js';
import { withLifecycle } from './lifecycle.js';

const SCRIPTS = new Map(FAULT_KINDS.map((kind) => [kind, withLifecycle(kind.script)]));

/** ssh takes a port only in a URI, and an IPv6 address in brackets only there. */
function destination(ssh: string): string {
  const { user = '', host = '', port } = SSH_HOST.exec(ssh)?.groups ?? {};
  return port ? `ssh://${ssh}` : user + host.replace(/^\[|\]$/g, '');
}

export function faultAction(fault: FaultSpec, verb: 'inject' | 'restore' | 'check' | 'examine'): Action {
  const kind = kindOf(fault);
  const { ssh, ssh_config = '', sudo } = fault.via ?? {};
  const values = {
    type: fault.type,
    ssh_host: ssh ? destination(ssh) : '',
    ssh_config,
    sudo: sudo ? 'yes' : '',
    ...kind.values(fault),
  };
  const pairs = Object.entries(values).map(([key, value]) => `${key}=${value}`);
  const name = fault.name ?? `${fault.type}-${kind.mode(fault)}`;
  return {
    name: { inject: name, restore: `undo-${name}`, check: `check-${name}`, examine: `examine-${name}` }[verb],
    run: ['/bin/sh', '-c', COURIER, 'smith-fault', SCRIPTS.get(kind) ?? '', verb, ...pairs],
    env: [...(ssh ? ['SSH_AUTH_SOCK'] : kind.env), ...(fault.env ?? [])],
    ...(verb === 'inject' && fault.timeout_seconds !== undefined && { timeout_seconds: fault.timeout_seconds }),
  };
}

function expiryOf(fault: FaultSpec): string {
  if (kindOf(fault).expiresByItself) return 'in the kernel of its host';
  return `by a timer that runs on ${fault.via?.ssh ? 'the ssh host' : "Smith's host"}, and is lost with it; the platform has no expiry`;
}

/** The keys of a target that follow from its `fault`. */
export const derivedFrom = (fault: FaultSpec): Pick<Target, 'inject' | 'restore' | 'fault_check' | 'fault_expiry'> => ({
  inject: faultAction(fault, 'inject'),
  restore: faultAction(fault, 'restore'),
  fault_check: faultAction(fault, 'check'),
  fault_expiry: expiryOf(fault),
});

/** Paths start at the entry. */
export function faultContradictions({ fault, host_independent }: Target): Flaw[] {
  if (!fault) return [];
  const flaws = (kindOf(fault).contradictions?.(fault) ?? []).map((flaw) => ({
    ...flaw,
    path: ['fault', ...flaw.path],
  }));
  if (fault.via?.ssh_config && !fault.via.ssh) {
    flaws.push({
      path: ['fault', 'via', 'ssh'],
      message: 'This key is missing.',
      fix: 'Add it, or remove ssh_config.',
    });
  }
  if (host_independent && !fault.via?.ssh && fault.type !== 'kubernetes') {
    flaws.push({
      path: ['host_independent'],
      message: 'This fault notes the prior state on the host that injects it, so no other host can undo it.',
      fix: 'Set host_independent: false, or run the fault with via: {ssh: HOST}.',
    });
  }
  return flaws;
}

// This module turns a target's `fault` into actions: inject, restore, fault_check, and the examination that changes
// nothing. Each carries its whole script, so a pinned definition restores without the registry or this release of
// Smith.

import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { minimalEnvironment } from '../platform/environment.js';
import type { Flaw } from '../platform/yaml/problem.js';
import { type FaultRemark, remarksIn } from '../shared/fault-remarks.js';
import type { Action, FaultSpec, Target } from '../shared/target.js';
import { SSH_HOST } from './fault-kind.js';
import { FAULT_KINDS, kindOf } from './fault-kinds.js';
import { LAUNCHER, withLifecycle } from './shell.js';

const SCRIPTS = new Map(FAULT_KINDS.map((kind) => [kind, withLifecycle(kind.script)]));

/** ssh takes a port only in a URI, and an IPv6 address in brackets only there. */
function destination(ssh: string): string {
  const { user = '', host = '', port } = SSH_HOST.exec(ssh)?.groups ?? {};
  return port ? `ssh://${ssh}` : user + host.replace(/^\[|\]$/g, '');
}

/** The values by which the launcher finds where to run. */
export const viaValues = ({ ssh, ssh_config = '', sudo }: FaultSpec['via'] = {}): Record<string, string> => ({
  ssh_host: ssh ? destination(ssh) : '',
  ssh_config,
  sudo: sudo ? 'yes' : '',
});

export function faultAction(fault: FaultSpec, verb: 'inject' | 'restore' | 'check' | 'examine'): Action {
  const kind = kindOf(fault);
  const values = {
    type: fault.type,
    ...viaValues(fault.via),
    ...(kind.sends && { send: kind.sends(fault) }),
    ...kind.values(fault),
  };
  const pairs = Object.entries(values).map(([key, value]) => `${key}=${value}`);
  const name = fault.name ?? `${fault.type}-${kind.mode(fault)}`;
  return {
    name: { inject: name, restore: `undo-${name}`, check: `check-${name}`, examine: `examine-${name}` }[verb],
    run: ['/bin/sh', '-c', LAUNCHER, 'smith-fault', SCRIPTS.get(kind) ?? '', verb, ...pairs],
    env: [...(fault.via?.ssh ? ['SSH_AUTH_SOCK'] : kind.env), ...(fault.env ?? [])],
    ...(verb === 'inject' && fault.timeout_seconds !== undefined && { timeout_seconds: fault.timeout_seconds }),
  };
}

function expiryOf(fault: FaultSpec): string {
  if (kindOf(fault).expiresByItself) return 'in the kernel of its host';
  return `by a timer that runs on ${fault.via?.ssh ? 'the ssh host' : "Smith's host"}, and is lost with it; the platform has no expiry`;
}

export const sentFile = (fault: FaultSpec): string | undefined => kindOf(fault).sends?.(fault);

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
  if (host_independent && !fault.via?.ssh && !kindOf(fault).isHostIndependent) {
    flaws.push({
      path: ['host_independent'],
      message: 'This fault notes the prior state on the host that injects it, so no other host can undo it.',
      fix: 'Set host_independent: false, or run the fault with via: {ssh: HOST}.',
    });
  }
  return flaws;
}

/** What a program printed may hold an address, so only a sentence of the scripts' own is passed on. */
export function ownRefusal(output: string, scripts: string[]): string | undefined {
  const sentences = [...output.matchAll(/^smith: ([A-Za-z].* .*\.)$/gm)].map(([, sentence = '']) => sentence);
  return sentences.find((sentence) => scripts.some((script) => script.includes(`${sentence}'`)));
}

const TIMEOUT_MS = 30_000;

export interface Examination {
  /** Why the fault could not be injected, with the fix. */
  problem?: string;
  remarks: FaultRemark[];
}

/** `home` is the folder that its actions start in. */
export function examineFault(fault: FaultSpec, home: string): Promise<Examination> {
  const { run, env: names } = faultAction(fault, 'examine');
  const [program = '', ...args] = run;
  // The folder is never made.
  const folder = join(tmpdir(), randomUUID());
  const env = { ...minimalEnvironment(names), SMITH_FAULT_TTL_SECONDS: '60', SMITH_RUN_STATE_DIR: folder };
  return new Promise((resolve) => {
    execFile(program, args, { cwd: home, env, timeout: TIMEOUT_MS }, (error, output) => {
      if (!error) return resolve({ remarks: remarksIn(output) });
      const problem =
        ownRefusal(output, args) ?? 'The fault could not be examined: its host or its program gave no answer.';
      resolve({ problem, remarks: [] });
    });
  });
}

export const faultProblem = async (fault: FaultSpec, home: string): Promise<string | undefined> =>
  (await examineFault(fault, home)).problem;

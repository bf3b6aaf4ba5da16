// This module lists the kinds of built-in fault, and gives the schema of a target's `fault` and the keys of each kind.
import * as z from 'zod';
import { oneOf } from '../platform/yaml/fields.js';
import type { FaultSpec } from '../shared/target.js';
import type { FaultKind } from './fault-kind.js';
import { cpuFault } from './kinds/cpu.js';
import { diskFault } from './kinds/disk.js';
import { dockerFault } from './kinds/docker.js';
import { fileFault } from './kinds/file.js';
import { haproxyFault } from './kinds/haproxy.js';
import { kubernetesFault } from './kinds/kubernetes.js';
import { memoryFault } from './kinds/memory.js';
import { networkFault } from './kinds/network.js';
import { processFault } from './kinds/process.js';
import { systemdFault } from './kinds/systemd.js';

export const FAULT_KINDS: FaultKind<FaultSpec>[] = [
  processFault,
  haproxyFault,
  networkFault,
  kubernetesFault,
  systemdFault,
  dockerFault,
  diskFault,
  cpuFault,
  memoryFault,
  fileFault,
];

const typeOf = (kind: FaultKind<FaultSpec>): string => kind.schema.shape.type.value;

/** The kind of a fault that this release's schema has read. */
export function kindOf({ type }: FaultSpec): FaultKind<FaultSpec> {
  const kind = FAULT_KINDS.find((candidate) => typeOf(candidate) === type);
  if (!kind) throw new Error(`There is no fault of the type ${type}.`);
  return kind;
}

export const faultSchema = oneOf<FaultSpec>(FAULT_KINDS.map(({ schema }) => schema));

export interface FaultKey {
  key: string;
  required: boolean;
  description: string;
}

export interface FaultListing {
  type: string;
  summary: string;
  needs: string;
  expires_by: 'kernel' | 'timer';
  /** Its own keys, and then those of `COMMON_KEYS`. */
  keys: FaultKey[];
}

export const listFaults = (): FaultListing[] =>
  FAULT_KINDS.map((kind) => ({
    type: typeOf(kind),
    summary: kind.summary,
    needs: kind.needs,
    expires_by: kind.expiresByItself ? 'kernel' : 'timer',
    keys: Object.entries(kind.schema.shape)
      .filter(([key]) => key !== 'type')
      .map(([key, schema]) => ({
        key,
        required: !(schema instanceof z.ZodOptional),
        description: z.globalRegistry.get(schema)?.description ?? '',
      })),
  }));

// This module adds a prod target to a scratch root.

import { parse, stringify } from 'yaml';
import { stagingPassGate } from '../../src/evidence/twin.js';
import type { Root } from '../../src/platform/root.js';
import { loadRegistry } from '../../src/registry/registry.js';
import { edit } from './scratch.js';

/** Enrolls a prod target whose twin is the first target, and returns its `staging_pass` gate. */
export function addProd(root: Root, overrides = {}) {
  edit(root.registry, (text) => {
    const { targets } = parse(text);
    const prod = { ...targets[0], id: 'prod-proxy', env: 'prod', staging_twin: targets[0].id, ...overrides };
    return stringify({ version: 1, targets: [...targets, prod] });
  });
  const { targets } = loadRegistry(root);
  return () => stagingPassGate(root, targets.at(-1)!, targets[0]!);
}

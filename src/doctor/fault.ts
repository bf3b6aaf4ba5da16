// This module checks a target's built-in fault: that its thing exists, that Smith may change it, and how it would expire.
import { faultProblem } from '../adapters/faults/examine.js';
import type { Target } from '../domain/target.js';
import { misconfigured, ok, type CheckResult } from './check.js';

export async function checkFault({ fault, inject, fault_expiry }: Target, home: string): Promise<CheckResult[]> {
  if (!fault) return [];
  const problem = await faultProblem(fault, home);
  return [
    problem ? misconfigured(problem) : ok(`${inject.name} can be injected and undone. It expires ${fault_expiry}.`),
  ];
}

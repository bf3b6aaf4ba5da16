import { cpSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readAudit } from '../../src/evidence/audit-log.js';
import { auditKillSwitch, liftWithAudit } from '../../src/evidence/kill-switch-trail.js';
import { engageKillSwitch } from '../../src/journal/kill-switch.js';
import type { Root } from '../../src/platform/root.js';
import { scratchRoot } from './scratch.js';

/** Several processes look at once, and more than once. */
async function trailOf(root: Root) {
  await Promise.all([auditKillSwitch(root), auditKillSwitch(root)]);
  return readAudit(root).lines.map(({ event, by }) => `${event.replace('kill_switch_', '')} by ${by}`);
}

async function engaged() {
  const root = scratchRoot();
  engageKillSwitch(root, 'ana', 'An incident.');
  expect(await trailOf(root)).toEqual(['engaged by ana']);
  return root;
}

function cloneOf(root: Root) {
  const clone = scratchRoot();
  cpSync(root.home, clone.home, { recursive: true, filter: (path) => path !== root.local });
  return clone;
}

test('a kill switch that was deleted while nothing ran leaves one line, here and in a clone', async () => {
  const root = await engaged();
  rmSync(root.killSwitch);
  for (const each of [cloneOf(root), root])
    expect(await trailOf(each)).toEqual(['engaged by ana', 'lifted by unknown']);
});

test('one that was deleted and made again leaves both lines', async () => {
  const root = await engaged();
  rmSync(root.killSwitch);
  writeFileSync(root.killSwitch, '');
  expect(await trailOf(root)).toEqual(['engaged by ana', 'lifted by unknown', 'engaged by unknown']);
});

test('one that went along with its line, as into a stash, leaves a line', async () => {
  const root = await engaged();
  for (const file of [root.killSwitch, root.audit]) rmSync(file);
  expect(await trailOf(root)).toEqual(['lifted by unknown']);
});

test('a clone adds no line for a committed kill switch, and a resume there is no disappearance here', async () => {
  const root = await engaged();
  const clone = cloneOf(root);
  expect(await trailOf(clone)).toEqual(['engaged by ana']);
  expect([await liftWithAudit(clone, 'ben', 'Over.'), await liftWithAudit(clone, 'ben', 'Over.')]).toEqual([
    true,
    false,
  ]);
  expect(existsSync(clone.killSwitch)).toBe(false);

  rmSync(root.killSwitch);
  cpSync(clone.audit, root.audit);
  for (const each of [clone, root]) expect(await trailOf(each)).toEqual(['engaged by ana', 'lifted by ben']);
});

import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { validateRoot } from '../../src/doctor/validation.js';
import { stateStores } from '../../src/journal/run-folders.js';
import { publicKeyPath, rootAt } from '../../src/platform/root.js';
import { checkZone, initZone } from '../../src/zones/keys.js';
import { World } from '../support/world.js';

const top = mkdtempSync(join(tmpdir(), 'smith-keys-'));
const world = await World.start();
afterAll(async () => {
  await world.close();
  rmSync(top, { recursive: true, force: true });
});

function checkout() {
  const root = rootAt(mkdtempSync(join(top, 'root-')));
  mkdirSync(root.home, { recursive: true });
  return root;
}

describe("a zone's key", () => {
  it('is private outside the work tree, and is kept when init is repeated', () => {
    const root = checkout();
    expect(initZone(root, 'dmz', false).created).toBe(true);
    const text = readFileSync(publicKeyPath(root, 'dmz'), 'utf8');
    expect(readdirSync(root.home, { recursive: true })).toEqual(['zones', 'zones/dmz.pub']);
    expect(statSync(join(stateStores(root)[0]!, 'zones', 'dmz.key')).mode & 0o077).toBe(0);

    rmSync(publicKeyPath(root, 'dmz'));
    expect(initZone(root, 'dmz', false).created).toBe(false);
    expect(readFileSync(publicKeyPath(root, 'dmz'), 'utf8')).toBe(text);
    initZone(root, 'dmz', true);
    expect(readFileSync(publicKeyPath(root, 'dmz'), 'utf8')).not.toBe(text);
  });

  it("never takes the place of another host's unasked, nor shares a state folder", () => {
    const [first, second] = [checkout(), checkout()];
    initZone(first, 'dmz', false);
    cpSync(first.home, second.home, { recursive: true });
    expect(() => initZone(second, 'dmz', false)).toThrow(/add --replace/);
    expect(() => initZone(first, 'control', false)).toThrow(/holds the key of dmz/);
    expect(() => initZone(second, '../dmz', false)).toThrow(/is no zone's name/);
  });

  it('must be whole before a worker starts, and may have been saved on Windows', () => {
    const [control, dmz] = [checkout(), checkout()];
    expect(() => checkZone(dmz, 'dmz')).toThrow(/"smith zone init control" on control's host/);
    initZone(control, 'control', false);
    cpSync(control.home, dmz.home, { recursive: true });
    expect(() => checkZone(dmz, 'dmz')).toThrow(/no private key of dmz/);
    initZone(dmz, 'dmz', false);
    const path = publicKeyPath(dmz, 'dmz');
    writeFileSync(path, `\uFEFF${readFileSync(path, 'utf8').replaceAll('\n', '\r\n')}`);
    expect(() => checkZone(dmz, 'dmz')).not.toThrow();
    cpSync(publicKeyPath(dmz, 'control'), path);
    expect(() => checkZone(dmz, 'dmz')).toThrow(/is not the key that the host of dmz holds/);
    writeFileSync(path, 'nonsense');
    expect(() => checkZone(dmz, 'dmz')).toThrow(/is damaged/);
  });
});

describe('the key zone', () => {
  function validate(overrides: Record<string, unknown>) {
    const root = checkout();
    initZone(root, 'dmz', false);
    writeFileSync(root.registry, stringify({ version: 1, targets: [world.target(overrides)] }));
    const { problems, warnings } = validateRoot(root);
    return [...problems, ...warnings].map(({ message }) => message).join(' ');
  }
  const ofFault = ['inject', 'restore', 'probe', 'detect_sla_seconds', 'expects_failover'];
  const drill = {
    ...Object.fromEntries(ofFault.map((key) => [key, undefined])),
    drill: { type: 'alert', url: world.url, labels: { severity: 'page' } },
  };

  it.each([
    [{ zone: 'dmz' }, /^$/],
    [{ zone: 'dnz' }, /no zones\/dnz.pub/],
    [{ zone: 'control' }, /Control is no zone/],
    [{ zone: 'dmz', host_independent: true }, /own host/],
    [{ zone: 'dmz', ...drill, alert_source: { type: 'person' } }, /code never leaves the zone/],
  ])('is checked by validate (%#)', (overrides, said) => expect(validate(overrides)).toMatch(said));
});

import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { has } from '../../support/programs.js';

interface Service {
  command: string[];
  environment: Record<string, string>;
  ports?: { host_ip?: string }[];
  [key: string]: unknown;
}

describe.skipIf(!has('docker-compose'))('docker-compose.yml, as Compose reads it', () => {
  let services: Record<string, Service>;

  beforeAll(() => {
    const cwd = mkdtempSync(join(tmpdir(), 'smith-compose-'));
    copyFileSync('docker-compose.yml', join(cwd, 'docker-compose.yml'));
    writeFileSync(join(cwd, 'smith.env'), 'DEPLOY_TOKEN=for-actions\n');
    const env = { PATH: process.env.PATH, HOME: cwd, SMITH_ROOT: '/srv/evidence' };
    ({ services } = JSON.parse(
      execFileSync('docker-compose', ['config', '--format', 'json'], { cwd, env }).toString(),
    ));
    return () => rmSync(cwd, { recursive: true });
  });

  test('publishes every port on loopback only', () => {
    const hosts = Object.values(services).flatMap(({ ports = [] }) => ports.map((port) => port.host_ip));
    expect(new Set(hosts)).toEqual(new Set(['127.0.0.1']));
    expect(Object.values(services).filter((service) => service.network_mode)).toEqual([]);
  });

  test("gives the failsafe the worker's programs, user, root, home, host id and secrets", () => {
    const { worker, failsafe } = services;
    for (const key of ['build', 'user', 'volumes']) expect(failsafe[key]).toEqual(worker[key]);
    expect(worker.volumes).toMatchObject([
      { source: '/srv/evidence', target: worker.environment.SMITH_ROOT },
      { type: 'volume', target: failsafe.environment.HOME },
    ]);
    expect(worker.environment).toMatchObject(failsafe.environment);
    expect(failsafe.environment).toMatchObject({ DEPLOY_TOKEN: 'for-actions', SMITH_HOST_ID: 'smith-compose' });
  });

  test('runs the failsafe by itself, and tells the worker so', () => {
    expect(services.failsafe).toMatchObject({ command: ['failsafe'], init: true, restart: 'unless-stopped' });
    expect(services.failsafe.depends_on).toBeUndefined();
    expect(services.worker.environment.SMITH_FAILSAFE).toBe('service');
  });
});

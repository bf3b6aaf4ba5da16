import { expect, onTestFinished, test } from 'vitest';
import doctor from '../../src/cli/commands/doctor.js';
import { probeNoise, serviceNoise, watchTarget } from '../../src/doctor/noise.js';
import type { Sample } from '../../src/shared/readings.js';
import { home, targetWith } from '../sources/support.js';
import { serve } from '../support/loopback.js';

/** One read a second. */
const reads = (count: number, sample: (index: number) => Partial<Sample>) =>
  Array.from({ length: count }, (_, index) => ({
    at: index * 1000,
    value: { status: 'up', sampledAt: index * 1000, latencyMs: 5, ...sample(index) } as Sample,
  }));
const oneInAHundred = reads(200, (index) => (index % 100 === 50 ? { status: 'down', why: 'answered HTTP 503' } : {}));
const settings = { max_duration_seconds: 120, service_poll_interval_seconds: 1, failover_tolerance_seconds: 0 };

test('a service that fails 1 request in 100 by itself gets the tolerance that would fit, and then no warning', () => {
  expect(serviceNoise(oneInAHundred, settings, false)).toEqual([
    {
      result: 'warning',
      message: expect.stringMatching(
        /^2 of 200 reads failed \(1%\): it answered HTTP 503.* failover_tolerance_seconds: 4 would fit.*p50 5 ms/,
      ),
    },
  ]);
  expect(serviceNoise(oneInAHundred, { ...settings, failover_tolerance_seconds: 4 }, false)).toMatchObject([
    { result: 'ok' },
  ]);
});

test('a watch that is shorter than the fault is scaled up to it', () => {
  const [{ message }] = serviceNoise(oneInAHundred.slice(0, 60), settings, false);
  expect(message).toContain('2 s in a fault of 120 s');
});

test('no tolerance is suggested for a service that mostly fails', () => {
  const [{ message }] = serviceNoise(
    reads(20, (index) => (index % 2 ? { status: 'down' } : {})),
    settings,
    false,
  );
  expect(message).toContain('No failover_tolerance_seconds would fit');
});

test("a probe's sample interval is that of its samples, not of the reads, and a skewed clock is named", () => {
  const slow = reads(60, (index) => ({ sampledAt: Math.floor(index / 15) * 15_000, skewMs: -5000 }));
  expect(probeNoise(slow)).toEqual([
    { result: 'ok', message: expect.stringContaining('every 15 s') },
    { result: 'warning', message: expect.stringContaining('5 s behind') },
  ]);
});

test.each([
  [false, ['ok', 'ok', 'ok']],
  [true, ['warning', 'warning', 'warning']],
])('every source is watched, and noise (%s) is reported for each', async (isNoisy, results) => {
  const monitor = await serve(({ url }, response) => {
    if (url.pathname === '/service') return void response.writeHead(isNoisy ? 503 : 200).end();
    const alerts = isNoisy ? [{ target: 'proxy-1', state: 'firing', fired_at: Date.now() }] : [];
    return { generated_at: Date.now(), probes: { node: isNoisy ? 'down' : 'up' }, alerts };
  });
  onTestFinished(() => monitor.stop());
  const target = targetWith({
    ...settings,
    poll_interval_seconds: 0.1,
    snapshot_source: { type: 'http', url: monitor.url },
    service_probe: { type: 'http', url: `${monitor.url}/service`, timeout_seconds: 60 },
  });
  expect((await watchTarget(target, home, 0.3)).map(({ result }) => result)).toEqual(results);
});

test.each([
  ['2m', undefined, 'needs one target'],
  ['soon', 'proxy-1', 'is not a time'],
])('--watch %s of %s is refused with the cause', async (watch, id, cause) => {
  await expect(doctor({ watch }, id)).rejects.toThrow(cause);
});

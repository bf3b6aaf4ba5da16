import { once } from 'node:events';
import { createServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { openConnection } from '../../src/platform/temporal/connection.js';
import { until } from '../support/wait.js';

const GRPC = { cancelled: 1, unimplemented: 12, unavailable: 14 };

test('a call is retried while its connection is open, and fails in order once it is closed', async () => {
  let calls = 0;
  const server = createServer().on('stream', (stream, headers) => {
    const isGreeting = headers[':path']!.endsWith('GetSystemInfo');
    const status = isGreeting ? GRPC.unimplemented : GRPC.unavailable;
    stream.respond({ 'content-type': 'application/grpc', 'grpc-status': status }, { endStream: true });
    stream.resume().on('close', () => (calls += isGreeting ? 0 : 1));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());

  const { connection, close } = await openConnection({
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
  });
  const call = connection.workflowService.describeNamespace({ namespace: 'default' });
  await until('a retry', () => calls >= 2);
  await close();
  await expect(call).rejects.toMatchObject({ code: GRPC.cancelled });
});

import { type Client, ServiceError } from '@temporalio/client';
import { expect, test, vi } from 'vitest';
import { askQuota } from '../../src/clones/quota-client.js';

function failingOnce(code: number, details: string) {
  const cause = Object.assign(new Error(details), { code, details, metadata: {} });
  const executeUpdate = vi
    .fn()
    .mockRejectedValueOnce(new ServiceError('Workflow Update failed', { cause }))
    .mockResolvedValue({ outcome: 'listed' });
  const client = {
    withDeadline: (_: number, call: () => unknown) => call(),
    workflow: { getHandle: () => ({ executeUpdate }) },
  };
  return { executeUpdate, reply: askQuota(client as unknown as Client, 'smith', { request: 'list' }) };
}

test.each([
  [8, 'too many updates'],
  [14, 'workflow update was aborted'],
])('after gRPC status %i, %s, the request is sent again under its id', async (code, details) => {
  const { executeUpdate, reply } = failingOnce(code, details);
  expect(await reply).toEqual({ outcome: 'listed' });
  const [first, second] = executeUpdate.mock.calls;
  expect(second).toEqual(first);
});

test('a request that Temporal denies is not sent again', async () => {
  const { executeUpdate, reply } = failingOnce(7, 'permission denied');
  await expect(reply).rejects.toThrow('did not answer');
  expect(executeUpdate).toHaveBeenCalledOnce();
});

// This module opens a connection to Temporal that may be closed at any moment. The SDK retries a call from a timer,
// and a retry on a closed channel throws where nothing can catch it, which would end the process.

import {
  Connection,
  type ConnectionOptions,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';

type Interceptor = ReturnType<typeof makeGrpcRetryInterceptor>;
type Call = ReturnType<Parameters<Interceptor>[1]>;

const GRPC_CANCELLED = 1;

const cancelledCall = {
  start: (metadata, listener) =>
    listener?.onReceiveStatus?.({ code: GRPC_CANCELLED, details: 'The connection was closed', metadata }),
  sendMessage: () => undefined,
  halfClose: () => undefined,
} satisfies Partial<Call> as unknown as Call;

export async function openConnection(
  options: ConnectionOptions,
): Promise<{ connection: Connection; close: () => Promise<void> }> {
  let isClosed = false;
  const retry = makeGrpcRetryInterceptor(defaultGrpcRetryOptions());
  const retryWhileOpen: Interceptor = (callOptions, next) =>
    retry(callOptions, (again) => (isClosed ? cancelledCall : next(again)));
  const connection = await Connection.connect({ ...options, interceptors: [retryWhileOpen] });
  return {
    connection,
    close() {
      isClosed = true;
      return connection.close();
    },
  };
}

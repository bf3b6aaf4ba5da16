// This module decodes the payloads that reach a workflow, and never throws.
import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/workflow';

/**
 * A signal whose payload cannot be decoded would fail the workflow's task for ever, perhaps with a fault live. It reaches
 * its handler as `false` instead, which every handler takes as malformed.
 */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<T>(payload: Payload): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return false as T;
    }
  },
};

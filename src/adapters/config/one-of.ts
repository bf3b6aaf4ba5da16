// This module builds the schema of a map whose `type`, in any letter case, says which other keys it has.
import * as z from 'zod';
import { isFields } from '../../domain/json.js';

type Typed<Spec> = z.ZodType<Spec> & { shape: { type: z.ZodLiteral<string> } };

const withLowerCaseType = (value: unknown): unknown =>
  isFields(value) && typeof value.type === 'string' ? { ...value, type: value.type.trim().toLowerCase() } : value;

/** `why` is added to the message for a type that is none of them. */
export function oneOf<Spec>(schemas: Typed<Spec>[], why = ''): z.ZodType<Spec> {
  const types = schemas.map((schema) => schema.shape.type.value).join(', ');
  const union = z.discriminatedUnion('type', schemas as unknown as [z.ZodObject], {
    error: (issue) =>
      `${issue.code === 'invalid_union' ? 'must be' : 'must be a map whose type is'} one of ${types}${why}`,
  });
  return z.preprocess(withLowerCaseType, union) as z.ZodType as z.ZodType<Spec>;
}

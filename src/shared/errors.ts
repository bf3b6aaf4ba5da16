// This module defines the exit codes, and which errors may be shown. Another program's message can hold a secret.

export const EXIT = {
  ok: 0,
  broken: 1,
  usage: 2,
  fail: 3,
  aborted: 4,
  refused: 5,
  unrecovered: 6,
} as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** An error whose message names the cause and the fix, and holds no secret or address. Only these are shown. */
export class SmithError extends Error {
  override readonly name = 'SmithError';

  constructor(
    message: string,
    readonly exitCode: ExitCode = EXIT.broken,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Bad usage or configuration. */
export const misuse = (message: string): SmithError => new SmithError(message, EXIT.usage);

/** The system's code for an error, such as ENOSPC. */
export function errorCode(error: unknown): string | undefined {
  const code = error instanceof Error && 'code' in error ? error.code : undefined;
  return typeof code === 'string' && /^[A-Z][A-Z0-9_]+$/.test(code) ? code : undefined;
}

/** What may be said of any error. Other programs' messages can quote a URL or a command line, so they are dropped. */
export function safeMessage(error: unknown): string {
  if (error instanceof SmithError) return error.message;
  const code = errorCode(error);
  if (code === 'ENOSPC' || code === 'EDQUOT') return `The disk is full (${code}). Free some space.`;
  if (code === 'EROFS' || code === 'EACCES' || code === 'EPERM') {
    return `A file could not be read or written (${code}). Check that this user may write to the root.`;
  }
  return `Internal error (${code ?? (error instanceof Error ? error.name : 'unknown')}). Set SMITH_DEBUG=1 to see where.`;
}

import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Polls until `condition` gives a truthy value, and returns it. A throw means "not yet". The limit only ends a hang. */
export async function until<T>(what: string, condition: () => T | Promise<T>, timeoutMs = 60_000): Promise<Truthy<T>> {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  do {
    const askedAt = Date.now();
    try {
      const value = await condition();
      if (value) return value as Truthy<T>;
      cause = undefined;
    } catch (error) {
      cause = error;
    }
    // A costly condition, such as a query or a command, is asked less often, to leave the CPU to what it waits for.
    await sleep(Math.min(50 + 10 * (Date.now() - askedAt), 400));
  } while (Date.now() < deadline);
  throw new Error(`Gave up after ${timeoutMs / 1000} s of waiting for: ${what}`, { cause });
}

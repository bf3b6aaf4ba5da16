import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Polls until `condition` gives a truthy value, and returns it. A throw means "not yet". The limit only ends a hang. */
export async function until<T>(what: string, condition: () => T | Promise<T>, timeoutMs = 60_000): Promise<Truthy<T>> {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  do {
    try {
      const value = await condition();
      if (value) return value as Truthy<T>;
      cause = undefined;
    } catch (error) {
      cause = error;
    }
    await sleep(50);
  } while (Date.now() < deadline);
  throw new Error(`Gave up after ${timeoutMs / 1000} s of waiting for: ${what}`, { cause });
}

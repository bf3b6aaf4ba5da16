// This module asks, on a terminal, for whatever `smith enroll` was not told.
import { autocomplete, isCancel, log, select, text } from '@clack/prompts';
import type { Labels } from '../adapters/alerting/rules.js';
import { listFaults } from '../adapters/faults/kinds.js';
import { EXIT, SmithError } from '../domain/errors.js';
import { oneLine } from '../domain/text.js';
import { fitting, mayBeShown, type PossibleAlert, tellingLabels, valuesOf } from '../enroll/alerts.js';

const output = process.stderr;

function answered<T>(answer: T | symbol): T {
  if (isCancel(answer)) throw new SmithError('Stopped. Nothing was changed.', EXIT.refused);
  return answer as T;
}

/** Asks until `read` takes the answer without throwing. */
export async function askText(message: string, read: (answer: string) => unknown = String): Promise<string> {
  const validate = (answer = ''): string | undefined => {
    try {
      return answer.trim() ? void read(answer.trim()) : 'Type an answer, or press Ctrl-C to stop.';
    } catch (error) {
      if (error instanceof SmithError) return error.message;
      throw error;
    }
  };
  return answered<string>(await text({ message, validate, output })).trim();
}

export async function askChoice(message: string, choices: { value: string; hint?: string }[]): Promise<string> {
  const options = choices.map(({ value, hint }) => ({ value, label: oneLine(value), hint: hint && oneLine(hint) }));
  if (options.length <= 10) return answered<string>(await select({ message, options, output }));
  const validate = (value: unknown): string | undefined => (value ? undefined : 'Pick one of the list.');
  return answered<string>(await autocomplete({ message, options, maxItems: 10, validate, output }));
}

/** Adds labels to `given` until they leave one alert, or nothing tells those that are left apart. */
export async function askLabels(alerts: PossibleAlert[], given: Labels): Promise<Labels> {
  const left = fitting(alerts, given);
  const [name] = tellingLabels(left);
  if (name === undefined) return given;
  const values = valuesOf(left, name);
  const message = `Which ${oneLine(name)} does the fault hit?`;
  const known = (value: string): void => {
    if (!values.includes(value)) throw new SmithError(`None of the rule's ${left.length} series has that value.`);
  };
  const value = values.every(mayBeShown)
    ? await askChoice(
        message,
        values.map((value) => ({ value })),
      )
    : await askText(`${message} Type the label's value as Prometheus shows it.`, known);
  return askLabels(alerts, { ...given, [name]: value });
}

export const askFaultType = (): Promise<string> =>
  askChoice(
    'Which fault?',
    listFaults().map(({ type, summary }) => ({ value: type, hint: summary })),
  );

/**
 * Adds to `given`, which is as `--set` takes it, each key that the kind needs. It asks again for as long as `problemWith`
 * finds one in the answers.
 */
export async function askFaultKeys(
  type: string,
  given: string[],
  problemWith: (pairs: string[]) => Promise<string | undefined>,
): Promise<string[]> {
  const keys = listFaults().find((kind) => kind.type === type.toLowerCase())?.keys ?? [];
  const missing = keys.filter(({ key, required }) => required && !given.some((pair) => pair.startsWith(`${key}=`)));
  if (missing.length === 0) return given;
  for (;;) {
    const pairs = [...given];
    for (const { key, description } of missing) pairs.push(`${key}=${await askText(`${key}: ${description}`)}`);
    const problem = await problemWith(pairs);
    if (!problem) return pairs;
    log.warn(oneLine(problem), { output });
  }
}

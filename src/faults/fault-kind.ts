// This module defines a kind of built-in fault: its keys in the registry, and a fixed shell script that carries it out.
// A script, because a run pins its definition and must restore from that alone: after an upgrade, or on a bare host.
import * as z from 'zod';
import { duration, envName, flag, matching, oneOrMore, text } from '../platform/yaml/fields.js';
import type { Flaw } from '../platform/yaml/problem.js';

export interface FaultKind<Spec> {
  schema: z.ZodType<Spec> & { shape: { type: z.ZodLiteral<string> } & z.ZodRawShape };
  summary: string;
  /** What must be there on the host where it runs. */
  needs: string;
  /** Whether the platform itself ends the fault. Otherwise only the timer of `shell.ts` does. */
  expiresByItself: boolean;
  /** Whether any host can undo it, because the prior state is kept with the thing and not on the host that injects. */
  isHostIndependent?: boolean;
  /** Variables that its program may use, passed on where they are set. */
  env: string[];
  /**
   * Four shell functions. Each may end the action with `refuse 'A fixed sentence.'`, which `smith doctor` shows.
   * - `look` succeeds if the fault is there, fails if it is not, and refuses if it cannot tell.
   * - `prepare` changes nothing. It refuses unless the fault can be made and undone, and is not there yet. It sets
   *   `note` to the prior state, and `thing` to what tells the thing from all others on its host.
   * - `change` makes the fault.
   * - `undo` puts back what `note` says, unless somebody else has changed it since. It is safe to repeat.
   *   It fails, or refuses, if it cannot find the thing.
   *
   * `prepare` and `undo` may tell the run something with `remark WORD`, a word of `shared/fault-remarks.ts`.
   */
  script: string;
  /** The script's variables, with defaults filled in. */
  values(spec: Spec): Record<string, string | number>;
  /** The selectors of a rule that it plainly moves, each with the keys that it then needs, as `--set` takes them. */
  moves?: { selector: RegExp; set: string[] }[];
  /** A file on Smith's host that the run rests on. Except in a restore, the script has it in `sent`: a colon, then base64. */
  sends?(spec: Spec): string;
  /** One word for what is done, such as `freeze`. */
  mode(spec: Spec): string;
  /** What the fault touches, by key, for the hard deny. */
  names(spec: Spec): Record<string, string[]>;
  /** Keys that are each valid, and cannot work together. Paths start at the fault. */
  contradictions?(spec: Spec): Flaw[];
}

/** It travels in one variable, which Linux limits to 128 kB. */
export const MAX_SENT_BYTES = 65_536;

/** This only infers the type of `spec` from the schema. */
export const faultKind = <Spec>(kind: FaultKind<Spec>): FaultKind<Spec> => kind;

export const filePath = (): z.ZodType<string> => matching(/^[^\x00-\x1f\x7f]{1,1000}$/, 'a path, on one line'); // eslint-disable-line no-control-regex

export const SSH_HOST = /^(?<user>\w[\w.-]*@)?(?<host>\w[\w.-]*|\[[\da-fA-F:.]+\])(?::(?<port>\d{1,5}))?$/;

const via = z.strictObject({
  ssh: matching(SSH_HOST, "a host or an alias of ssh's, as HOST, USER@HOST or USER@HOST:PORT")
    .optional()
    .describe('HOST, USER@HOST or USER@HOST:PORT.'),
  ssh_config: filePath().optional().describe("Replaces the user's ssh configuration."),
  sudo: flag().optional().describe('Needs sudo with no password.'),
});

/** The keys that every kind has. */
export const COMMON_KEYS = {
  name: text({ max: 190 }).optional().describe('Shown in screens and records. Default: the type and mode.'),
  via: via.optional().describe('Runs it on another host ({ssh: HOST}), as root ({sudo: true}), or both.'),
  timeout_seconds: duration().optional().describe('How long the inject may take. Default: 30.'),
  env: oneOrMore(envName()).optional().describe('More variables to pass on, by name. They do not cross ssh or sudo.'),
};

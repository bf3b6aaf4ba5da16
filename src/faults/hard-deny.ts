// This module recognises a secrets manager anywhere in a target, by its name. Breaking one can lock out the very people
// who would mend it, so none is ever a target.

import type { FaultSpec, Target } from '../shared/target.js';
import { SSH_HOST } from './fault-kind.js';
import { kindOf } from './fault-kinds.js';

/** Names that mean a secrets manager wherever they stand, even inside a longer word or split by separators. */
const NAMES = (
  'vault secret 1password onepassword password passwd openbao cyberark conjur doppler infisical bitwarden lastpass ' +
  'keepass dashlane nordpass protonpass passbolt gopass akeyless delinea thycotic beyondtrust keywhiz credstash ' +
  'credhub barbican fortanix ciphertrust keymanage keystore keychain keyring keyprotect keeper credentialstore ' +
  'credentialmanage parameterstore paramstore awskms gcpkms cloudkms googlekms azurekms ocikms cloudhsm softhsm yubihsm'
).split(' ');

/** Too short to look for across words: "network-mesh" must not read as a KMS. */
const WORDS = ['kms', 'hsm', 'bao', 'sops', 'akv', '1pass', '1pw'];

/** Other systems whose names hold one of the above. */
const INNOCENT = /(zoo|gate|house|time|book|score)keeper|password[il]ess/g;

/** For each letter, the digits, signs and letters of other scripts that pass for it. An l is read as an i. */
const LOOK_ALIKES: Record<string, string> = {
  a: '4@аαɑᴀꭺ',
  b: 'вьβʙᏼ',
  c: 'сςϲᴄꮯ',
  d: 'ԁđᴅꭰ',
  e: '3еєεᴇ€ꭼ',
  h: 'нһʜ',
  i: 'l1!|іӏιıɪłʟꮮ',
  k: 'кκᴋꮶ',
  m: 'мᴍꮇ',
  n: 'пηɴ',
  o: '0оοօøᴏ',
  p: 'рρᴘ',
  r: 'гʀꭱ',
  s: '5$ѕꜱꮪ',
  t: '7тτᴛꭲ',
  u: 'υμսᴜ',
  v: 'νѵᴠꮩ',
  w: 'ԝѡωᴡ',
  y: 'уγʏ',
  z: 'ᴢ',
};
const LETTER_OF = new Map(
  Object.entries(LOOK_ALIKES).flatMap(([letter, others]) => [...others].map((other) => [other, letter] as const)),
);

/** Greek capitals that look like another letter than their small forms do. */
const CAPITALS: Record<string, string> = { Η: 'H', Μ: 'M', Ν: 'N', Υ: 'Y', Ϲ: 'C' };

/** What a word looks like, in a to z alone. */
const skeleton = (word: string): string =>
  [...word.toLowerCase()]
    .map((sign) => LETTER_OF.get(sign) ?? sign)
    .join('')
    .replace(/[^a-z]/g, '');

const NAME_SKELETONS = NAMES.map(skeleton);
const WORD_SKELETONS = WORDS.map(skeleton);

/** Whether `system` names a secrets manager, in any spelling. When in doubt it does: renaming a system is cheap. */
export function isSecretsManager(system: string): boolean {
  const plain = system
    .replace(/[ΗΜΝΥϹ]/g, (capital) => CAPITALS[capital] ?? capital)
    .replace(/ϲ/g, 'c')
    .normalize('NFKD')
    .replace(/[\p{M}\p{Cf}]/gu, '');
  const joined = skeleton(plain).replace(INNOCENT, '-');
  if (NAME_SKELETONS.some((name) => joined.includes(name))) return true;

  const words = [/[^\p{L}\p{N}$]+/u, /\P{L}+/u, /\P{L}+|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u].flatMap(
    (separator) => plain.split(separator),
  );
  const initials = plain.match(/(?<!\p{L})(\p{L}\P{L}+)+\p{L}(?!\p{L})/gu) ?? [];
  return [...words, ...initials].some((word) => WORD_SKELETONS.includes(skeleton(word)) || /^kms|kms$/i.test(word));
}

/** The same for a path in lower case, as a shell function. It knows no look-alikes: the path is the host's, not typed. */
export const IS_SECRETS_PATH = `is_secrets_path() {
  echo "$1" | grep -Eq '(^|[^a-z])(${WORDS.join('|')})($|[^a-z])' ||
    echo "$1" | tr -cd 'a-z0-9/\\n' | sed -E 's/${INNOCENT.source}/-/g' | grep -Eq '${NAMES.join('|')}'
}`;

/** The first label is the host's own name. The others are its domain. */
export const hostNamesIn = (via: FaultSpec['via']): string[] =>
  SSH_HOST.exec(via?.ssh ?? '')?.groups?.host?.match(/^[a-z][\w-]*/i) ?? [];

export const keyNamingSecrets = (names: Record<string, string[]>): string | undefined =>
  Object.keys(names).find((key) => names[key]?.some(isSecretsManager));

/** The way from the entry to the first key that names a secrets manager. */
export function deniedKey({ system, fault }: Target): string[] | undefined {
  if (isSecretsManager(system)) return ['system'];
  if (!fault) return undefined;
  const key = keyNamingSecrets(kindOf(fault).names(fault));
  if (key) return ['fault', key];
  return hostNamesIn(fault.via).some(isSecretsManager) ? ['fault', 'via', 'ssh'] : undefined;
}

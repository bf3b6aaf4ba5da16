// This module is the `process` fault, which freezes a process, or keeps pausing it so that it is slow and not dead.
// Either way its ports stay open and its supervisor sees nothing wrong, which makes it a harder test than a kill.
import * as z from 'zod';
import { choice, integer } from '../config/fields.js';
import { COMMON_KEYS, faultKind, filePath } from './kind.js';

const DEFAULT_PAUSE_MS = 500;

// The note is the process's id and birth, since a supervisor may rewrite the pid file during the fault.
const script = `
find_process() {
  pid=$(cat -- "$pid_file") || refuse 'The pid file cannot be read. Check pid_file and its rights.'
  set -f; set -- $(printf '%s\\n' "$pid" | tr -d '\\r'); set +f
  pid=$*
  # To kill, 0 and a negative number mean whole groups of processes. 1 is init.
  case $pid in '' | 0* | 1 | *[!0-9]*) refuse 'The pid file must hold the id of one process, other than init.' ;; esac
  inspect "$pid" || refuse 'The pid file names no running process. Start the service, or correct pid_file.'
}

is_smith() {
  ancestor=$$
  while [ "$ancestor" != "$pid" ] && inspect "$ancestor"; do ancestor=$parent; done
  [ "$ancestor" = "$pid" ] || tr '\\0' '\\n' <"/proc/$pid/cmdline" |
    grep -Eq '/dist/(smith|failsafe|transient-engine)[.]js$|bin/smith$|/review-resilience/smith/[.]local/'
}

look() {
  if [ -n "$note" ]; then pid=\${note% *}; is_alive $note || return 1; else find_process; fi
  [ "$state" = T ] || [ "$state" = t ] || is_detached stutter "$pid"
}

prepare() {
  ! look || refuse 'The process is paused already. Let it go on first.'
  note="$pid $birth" thing="$pid $birth"
  started=$(($(sed -n 's/^btime //p' /proc/stat) + ticks / 100))
  ! is_smith || refuse 'The pid file names Smith, or a process that it runs under. Name the process to be tested.'
  [ "$started" -le $(($(stat -L -c %Y -- "$pid_file") + 5)) ] ||
    refuse 'The pid file is older than the process with that id, so it may name a stranger. If the id is right, touch the file.'
  kill -0 "$pid" || refuse 'This user may not signal the process. Run Smith as its owner, or add via: {sudo: true}.'
}

change() {
  if [ "$mode" = stutter ]; then detach stutter "$pid"; else is_alive $note && kill -STOP "$pid"; fi
}

stutter() {
  pid=\${note% *} rounds=$((ttl * 1000 / pause_ms + 1))
  trap 'rounds=0' TERM
  settle
  while [ $((rounds -= 1)) -ge 0 ] && marked note && ! marked ending && is_alive $note; do
    kill -STOP "$pid"
    sleep "$pause"
    is_alive $note && kill -CONT "$pid"
    sleep "$gap"
  done
}

undo() {
  mark ending
  dismiss stutter || return 1
  ! is_alive $note || kill -CONT "\${note% *}"
}
`;

export const processFault = faultKind({
  schema: z.strictObject({
    type: z.literal('process'),
    pid_file: filePath().describe('The file that holds the id of the process.'),
    mode: choice(['freeze', 'stutter'])
      .optional()
      .describe('freeze stops it; stutter keeps pausing it, so that it is slow. Default: freeze.'),
    pause_ms: integer({ min: 10, max: 60_000 })
      .optional()
      .describe(`How long each pause of a stutter lasts. Default: ${DEFAULT_PAUSE_MS}.`),
    ...COMMON_KEYS,
  }),
  summary: 'Freezes a process, or makes it slow',
  needs: 'the right to signal the process',
  expiresByItself: false,
  env: [],
  script,
  values: ({ pid_file, mode = 'freeze', pause_ms = DEFAULT_PAUSE_MS }) => ({
    pid_file,
    mode,
    pause_ms,
    pause: pause_ms / 1000,
    gap: Math.ceil(pause_ms / 10) / 1000,
  }),
  mode: ({ mode = 'freeze' }) => mode,
  names: ({ pid_file }) => ({ pid_file: pid_file.split('/').slice(-2) }),
  contradictions: ({ mode, pause_ms }) =>
    pause_ms !== undefined && mode !== 'stutter'
      ? [{ path: ['pause_ms'], message: 'Only a stutter has pauses.', fix: 'Add mode: stutter, or remove this key.' }]
      : [],
});

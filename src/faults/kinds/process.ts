// This module is the `process` fault, which freezes a process, or keeps pausing it so that it is slow and not dead.
// Either way its ports stay open and its supervisor sees nothing wrong, which makes it a harder test than a kill.
import * as z from 'zod';
import { choice, integer } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind, filePath } from '../fault-kind.js';

const DEFAULT_PAUSE_MS = 500;

/** Finds the process that `pid_file` names, and makes sure that it is no stranger. */
export const PID_FILE = `
find_process() {
  pid=$(cat -- "$pid_file") || refuse 'The pid file cannot be read. Check pid_file and its rights.'
  set -f; set -- $(printf '%s\\n' "$pid" | tr -d '\\r'); set +f
  pid=$*
  # To kill, 0 and a negative number mean whole groups of processes. 1 is init.
  case $pid in '' | 0* | 1 | *[!0-9]*) refuse 'The pid file must hold the id of one process, other than init.' ;; esac
  inspect "$pid" || refuse 'The pid file names no running process. Start the service, or correct pid_file.'
}

with_status() { grep -Els "$1" /proc/[0-9]*/status | cut -d / -f 3; }
ancestors_of() { while inspect "$1" && [ "$parent" != 0 ]; do echo "$parent"; set -- "$parent"; done; }
started() { inspect "$1" && echo $(($(sed -n 's/^btime //p' /proc/stat) + ticks / 100)); }

is_smith() {
  { echo $$; ancestors_of $$; } | grep -qx "$pid" || tr '\\0' '\\n' <"/proc/$pid/cmdline" |
    grep -Eq '/dist/(smith|failsafe|transient-engine)[.]js$|bin/smith$|/review-resilience/smith/[.]local/'
}

# A server writes its pid file as it starts, with the id that it has in its own namespace.
check_author() {
  written=$(stat -L -c %Y -- "$pid_file") began=$(started "$pid")
  [ "$began" -le $((written + 5)) ] ||
    refuse 'The pid file is older than the process with that id, so it may name a stranger. If the id is right, touch the file.'
  for namesake in $(with_status "^NSpid:.*[0-9][[:space:]]$pid$"); do
    [ "$namesake" != "$pid" ] && also=$(started "$namesake") || continue
    [ "$also" -lt $((began - 5)) ] || [ "$also" -gt $((written + 5)) ] ||
      refuse 'A process in a container has the same id there, and may have written the pid file. Name a file with its id on the host, or use a docker fault.'
  done
  grep -qsx "Tgid:.$pid" "/proc/$pid/status" && grep -qs '^VmSize' /proc/"$pid"/task/*/status ||
    refuse 'The id in the pid file is that of a thread, or of a part of the kernel. Was it written in a container? Correct pid_file.'
}
`;

// The note starts with the process's id and birth, since a supervisor may rewrite the pid file during the fault. Then
// come its pid namespace, the processes that it runs under, and those of the host that were stopped before.
//
// A wrapper such as sudo stops itself, or its whole group, when its child stops, and does not go on when the child does.
const script = `${PID_FILE}
read_note() { set -- $note; pid=$1 born=$2 space=$3 ancestors=$4 stopped_before=$5; }
stopped() { with_status '^State:.T'; }
is_wrapper() { grep -Eqsx 'sudo|su|runuser|nsenter|unshare' "/proc/$1/comm"; }

look() {
  if [ -z "$note" ]; then find_process; else read_note; must_share pid "$space"; is_alive "$pid" "$born" || return 1; fi
  [ "$state" = T ] || [ "$state" = t ] || is_detached stutter "$pid"
}

prepare() {
  ! look || refuse 'The process is paused already. Let it go on first.'
  thing="$pid $birth"
  ! is_smith || refuse 'The pid file names Smith, or a process that it runs under. Name the process to be tested.'
  check_author
  ! is_wrapper "$pid" || refuse 'The pid file names a wrapper such as sudo, whose child would go on serving. Name the process that serves.'
  kill -0 "$pid" || refuse 'This user may not signal the process. Run Smith as its owner, or add via: {sudo: true}.'
  for above in $(ancestors_of "$pid"); do
    is_wrapper "$above" || break
    kill -0 "$above" ||
      refuse 'The process runs under a wrapper such as sudo, which would stop with it and which this user may not wake. Add via: {sudo: true}.'
  done
  note="$thing $(namespace pid) ,$(ancestors_of "$pid" | tr '\\n' ,) ,$(stopped | tr '\\n' ,)"
}

change() {
  read_note
  if [ "$mode" = stutter ]; then detach stutter "$pid"; else is_alive "$pid" "$born" && kill -STOP "$pid"; fi
}

# Whether a process has stopped since the inject.
has_stopped() { case $stopped_before in *,$1,*) return 1 ;; esac; inspect "$1" && [ "$state" = T ]; }

# Wakes each ancestor that has stopped, with its group. It succeeds if all of them were at rest.
wake_wrappers() {
  at_rest=yes
  for above in $(IFS=,; echo $ancestors); do
    # An id that has passed to another process belongs to one that is younger than the child.
    inspect "$above" && [ "$ticks" -le "\${born%@*}" ] && [ "$boot" = "\${born#*@}" ] || continue
    if has_stopped "$above"; then
      at_rest= its_group=$group
      for member in $(stopped); do
        if has_stopped "$member" && [ "$group" = "$its_group" ]; then kill -CONT "$member"; fi
      done
    elif [ "$state" = R ] && is_wrapper "$above"; then at_rest=; fi
  done
  [ -n "$at_rest" ]
}

stutter() {
  read_note
  rounds=$((ttl * 1000 / pause_ms + 1))
  trap 'rounds=0' TERM
  settle
  while [ $((rounds -= 1)) -ge 0 ] && marked note && ! marked ending && is_alive "$pid" "$born"; do
    kill -STOP "$pid"
    sleep "$pause"
    is_alive "$pid" "$born" && kill -CONT "$pid"
    wake_wrappers
    sleep "$gap"
  done
}

undo() {
  read_note
  must_share pid "$space"
  mark ending
  dismiss stutter || return 1
  ! is_alive "$pid" "$born" || kill -CONT "$pid" || return 1
  for _ in $(seq 50); do wake_wrappers && return; sleep 0.1; done
  return 1
}
`;

export const processFault = faultKind({
  schema: z.strictObject({
    type: z.literal('process'),
    pid_file: filePath().describe('Holds the process id.'),
    mode: choice(['freeze', 'stutter']).optional().describe('stutter keeps pausing it. Default: freeze.'),
    pause_ms: integer({ min: 10, max: 60_000 })
      .optional()
      .describe(`Each pause of a stutter. Default: ${DEFAULT_PAUSE_MS}.`),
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

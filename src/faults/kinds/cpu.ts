// This module is the `cpu` fault, which keeps every core busy for a share of the time, at the lowest priority.
import * as z from 'zod';
import { integer } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind } from '../fault-kind.js';
import { HOLDER } from '../holder.js';

// Each core has one endless loop, which the holder stops and continues. While a loop may run, its core is never idle,
// whoever gets the time. So the level needs no measuring.
const script = `${HOLDER}
cores() { sed -n 's/^cpu\\([0-9][0-9]*\\) .*/\\1/p' /proc/stat; }

look() {
  [ -n "$(cores)" ] || refuse 'The cores cannot be read from /proc/stat.'
  thing=cores
  is_held
}

prepare() {
  ! look || refuse 'Another run keeps the cores busy already. Wait for its end.'
  setpriv --pdeathsig KILL chrt --idle 0 true || refuse 'This needs setpriv and chrt, of util-linux 2.33 or later.'
  for core in $(cores); do
    taskset -c "$core" true || refuse 'Some cores are closed to the fault, as in a container. Run it on the host, with via: {ssh: HOST}.'
  done
  for above in $(cgroups cpu); do
    ! grep -qs '^[0-9]' "$above/cpu.max" "$above/cpu.cfs_quota_us" ||
      refuse 'A CPU quota applies here, and using it up would stall all that shares it. Run the fault on the host, with via: {ssh: HOST}.'
  done
  note=$(namespace pid)
}

hold() {
  # Where the kernel shares time out by session first, a priority counts only within one.
  echo 19 >/proc/self/autogroup
  loops=
  for core in $(cores); do
    setpriv --pdeathsig KILL taskset -c "$core" nice -n 19 chrt --idle 0 sh -c 'while :; do :; done' "fault-hold-of-$(digest "$run")." >/dev/null &
    loops="$loops $!"
  done
  settle
  while is_wanted && kill -CONT $loops; do
    sleep "$busy"
    [ "$rest" = 0 ] || { kill -STOP $loops; sleep "$rest"; }
  done
}

undo() { end_holder; }
`;

export const cpuFault = faultKind({
  schema: z.strictObject({
    type: z.literal('cpu'),
    percent: integer({ min: 1, max: 100 }).describe('How busy every core is kept, at least.'),
    ...COMMON_KEYS,
  }),
  summary: 'Keeps the cores busy',
  needs: 'no CPU quota',
  expiresByItself: false,
  env: [],
  moves: [{ selector: /^node_cpu_seconds_total\b.*\bmode\s*(!?=\s*"idle"|=\s*"nice")/s, set: ['percent=N'] }],
  script,
  // A round is half a second. The rest is cut a little short, since starting `sleep` takes time too.
  values: ({ percent }) => ({ busy: percent / 200, rest: Math.floor((100 - percent) * 4.7) / 1000 }),
  mode: () => 'load',
  names: () => ({}),
});

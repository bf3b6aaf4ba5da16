// This module is the `memory` fault, which holds memory until the host, or a cgroup that it runs in, is at a level.
import * as z from 'zod';
import { integer } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind } from '../fault-kind.js';
import { HOLDER, LEVEL } from '../holder.js';

const LEAST_LEFT_MB = 64;

// Each piece is the buffer of a dd, which is stuck writing it to a pipe that only the holder has open and never reads.
// So the pieces end with the holder, and the holder ends if a piece is killed.
const script = `${HOLDER}${LEVEL}
pieces= swap_before=

# Memory that goes to swap would be taken again and again, until the swap was full.
measure() {
  gauge_memory
  swap_free=$(value_of SwapFree: /proc/meminfo)
  [ $((\${swap_before:=$swap_free} - swap_free)) -le $((total / 50)) ] || must_yield=yes
  [ -z "$pieces" ] || kill -0 $pieces
}

look() {
  grep -qs ^MemAvailable: /proc/meminfo || refuse 'The use of memory cannot be read from /proc/meminfo.'
  thing=memory
  is_held
}

prepare() {
  ! look || refuse 'Another run holds memory here already. Wait for its end.'
  read_level
  [ "$missing" -gt 0 ] || refuse 'That much memory is in use already. Raise used_percent.'
  [ "$left" -ge ${LEAST_LEFT_MB * 1024} ] || refuse 'That level would leave less than ${LEAST_LEFT_MB} MB. Lower used_percent.'
  for above in $(cgroups memory); do
    ! grep -qsx 1 "$above/memory.oom.group" ||
      refuse 'If memory ran out, the kernel would kill this whole cgroup and not the fault alone. Run it on the host, with via: {ssh: HOST}.'
  done
  [ "$total" = "$host_total" ] || remark level_of_cgroup
  note=$(namespace pid)
}

# A twentieth at most, so that others' needs are seen in time. A little extra keeps the pieces few.
take() {
  size=$((missing + total / 200 + 128))
  [ "$size" -le $((total / 20)) ] || size=$((total / 20))
  dd if=/dev/zero bs="$size"K count=1 iflag=fullblock >"/proc/$$/fd/3" 3<&- &
  pieces="$pieces $!"
  while resident=$(value_of RssAnon: "/proc/$!/status") && [ -n "$resident" ]; do
    [ "$resident" -lt $((size * 9 / 10)) ] || grep -qs '^State:.[RD]' "/proc/$!/status" || return 0
    is_wanted && read_level && [ -z "$must_yield" ] && sleep 0.02 || break
  done
  return 1
}

hold() {
  echo 1000 >/proc/self/oom_score_adj && mkfifo "$files.pipe" && exec 3<>"$files.pipe" && rm "$files.pipe" || exit 2
  # The group holds the pieces, so that an end in mid-read is prompt too.
  trap 'kill -s KILL 0' EXIT
  keep_level
}

undo() { end_holder; }
`;

export const memoryFault = faultKind({
  schema: z.strictObject({
    type: z.literal('memory'),
    used_percent: integer({ min: 1, max: 95 }).describe("How full to make the host's memory, or a cgroup's limit."),
    ...COMMON_KEYS,
  }),
  summary: 'Holds memory up to a level',
  needs: 'no special right',
  expiresByItself: false,
  env: [],
  moves: [{ selector: /^node_memory_Mem(Available|Free)_bytes\b/, set: ['used_percent=N'] }],
  script,
  values: ({ used_percent }) => ({ level: used_percent }),
  mode: () => 'fill',
  names: () => ({}),
});

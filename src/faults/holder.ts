// This module holds the shell code that `disk`, `cpu` and `memory` share. Each is a process, the holder, that takes
// something and watches it. The kernel takes back what a dead process held, so the fault cannot outlive its holder.

/** A kind adds `hold`, which calls `settle` once the fault is there. Its note starts with the pid namespace. */
export const HOLDER = `
holders() { titled hold-of "$(digest "$run")"; }

# With no note, this is whether any run holds the thing.
is_held() {
  [ -n "$note" ] || { is_detached hold "$(digest "$type $thing")"; return; }
  must_share pid "\${note%% *}"
  marked returned && [ -n "$(holders)" ]
}

change() { detach hold "$thing" || refuse 'The level could not be reached, so all was given back.'; }

# The holder keeps the time too, in case the timer is killed.
until_second=
is_wanted() {
  read -r uptime _ </proc/uptime
  ! marked ending && [ "\${uptime%.*}" -le "\${until_second:=$((\${uptime%.*} + ttl))}" ]
}

end_holder() {
  must_share pid "\${note%% *}"
  mark ending
  groups=$(for found in $(holders); do inspect "$found" && echo "$group"; done | sort -u)
  for found in $groups; do kill -s KILL -- "-$found"; done
  # What a process held is free only once it is a zombie.
  for found in $groups; do
    for _ in $(seq 200); do grep -Eqs "[)] [^ZX] [0-9]+ $found " /proc/[0-9]*/stat || continue 2; sleep 0.1; done
    return 1
  done
}

# The folders of this process's cgroup and of those above it, for one controller, in both versions of cgroups.
cgroups() {
  while IFS=: read -r _ controllers cgroup; do
    case ,$controllers, in ,,) top=/sys/fs/cgroup ;; *,"$1",*) top=/sys/fs/cgroup/$1 ;; *) continue ;; esac
    while [ -n "\${cgroup#/}" ]; do echo "$top$cgroup"; cgroup=\${cgroup%/*}; done
    echo "$top"
  done </proc/self/cgroup
}
`;

/**
 * For a holder that fills something to `level`. The kind adds `measure`, which calls `gauge TOTAL FREE` for each limit
 * that applies, and `take`, which takes some of what is `missing`. The reserve is half of what the level leaves.
 */
export const LEVEL = `
gauge() {
  set -- "$1" "$2" $((($1 * level + 99) / 100 - $1 + $2))
  [ -n "$missing" ] && [ "$missing" -le "$3" ] || missing=$3 total=$1 left=$(($2 - $3))
  [ $(($2 * 200)) -ge $(($1 * (100 - level))) ] || must_yield=yes
}
read_level() { missing= must_yield=; measure; }

# It returns when the fault is to end.
keep_level() {
  is_settled=
  while is_wanted && read_level && [ -z "$must_yield" ]; do
    if [ "$missing" -gt 0 ]; then take || return; continue; fi
    [ -n "$is_settled" ] || { settle; is_settled=yes; }
    sleep 0.2
  done
}

value_of() { awk -v name="$1" '$1 == name { print $2 }' "$2"; }

# In kB. As for the kubelet, a cgroup's cache that is not in use counts as free.
gauge_memory() {
  host_total=$(value_of MemTotal: /proc/meminfo) host_free=$(value_of MemAvailable: /proc/meminfo)
  [ -n "$host_total" ] && [ -n "$host_free" ] || refuse 'The use of memory cannot be read from /proc/meminfo.'
  gauge "$host_total" "$host_free"
  for above in $(cgroups memory); do
    for limit in max high limit_in_bytes; do
      [ -r "$above/memory.$limit" ] && read -r most <"$above/memory.$limit" || continue
      [ "$most" != max ] && [ $((most / 1024)) -lt "$host_total" ] || continue
      if [ "$limit" = limit_in_bytes ]; then set -- usage_in_bytes total_inactive_file; else set -- current inactive_file; fi
      read -r in_use <"$above/memory.$1" && cached=$(value_of "$2" "$above/memory.stat") ||
        refuse 'The use of memory cannot be read from the cgroup.'
      gauge $((most / 1024)) $(((most - in_use + \${cached:-0}) / 1024))
    done
  done
}
`;

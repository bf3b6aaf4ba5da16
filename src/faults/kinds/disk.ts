// This module is the `disk` fault, which fills a file system's space or its inodes to a level.
import * as z from 'zod';
import { integer } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind, filePath } from '../fault-kind.js';
import { HOLDER, LEVEL } from '../holder.js';

/** More would make the restore slow. */
const MOST_FILES = 500_000;
/** What a level must leave of a file system that Smith writes to. */
const OWN_LEFT_MB = 512;
const OWN_LEFT_INODES = 20_000;

// Space is held by a file with no name, so it comes back with the holder's death or a reboot. Inodes are held by empty
// files in a folder of the run's.
//
// The note is the pid and mount namespaces, the device, and the real path.
const script = `${HOLDER}${LEVEL}
read_note() {
  set -f; set -- $note; set +f
  space=$2 device=$3 real=\${note#* * * }
  store=$real/.smith-fault-$(digest "$run")
}

# Blocks that are kept for root count for neither side, as in df. A rule on avail / size then reads the level or more.
measure() {
  set -- $(stat -f -c '%S %b %f %a %c %d' -- "$real")
  [ $# = 6 ] || return 1
  block=$1 room=$(($1 * $4))
  if [ "$mode" = inodes ]; then gauge "$5" "$6"; else gauge $(($2 - $3 + $4)) "$4"; fi
}

look() {
  if [ -z "$note" ]; then
    real=$(realpath -e -- "$path") && [ -d "$real" ] && device=$(stat -c %d -- "$real") ||
      refuse 'There is no such folder. Give as path a folder on the file system that is to be filled.'
    thing=$device
    is_held
    return
  fi
  read_note
  ! is_held || return 0
  [ ! -e "$store" ] || refuse 'The files of the fault are there, and nothing watches them.'
  return 1
}

# By size, since an overlay or a bind mount can show one disk under two device numbers.
holds() {
  place=$1
  until [ -e "$place" ]; do place=$(dirname "$place"); done
  [ "$(stat -f -c %b -- "$place")" = "$(stat -f -c %b -- "$real")" ]
}
holds_own_files() {
  holds "$folder" || { [ -z "$ssh_host" ] && { holds . || holds .local || holds "$journals" || holds /tmp; }; }
}

fits_in_memory() (
  wanted=$1 level=90 missing=
  gauge_memory
  [ "$wanted" -le $((missing * 1024)) ]
)

prepare() {
  ! look || refuse 'Another run fills this file system already. Wait for its end.'
  must_be_allowed "$real"
  system=$(stat -f -c %T -- "$real")
  case $system in
    ext2/ext3 | xfs | tmpfs | overlayfs) ;;
    *) refuse 'Only ext4, XFS, tmpfs and overlays can be filled. Elsewhere a snapshot or a server could keep the space.' ;;
  esac
  [ -w "$real" ] || refuse 'This user may not write in the folder. Name another, or add via: {sudo: true}.'
  read_level && [ "$total" -gt 0 ] || refuse 'The file system has no limit of that kind, so it has no level.'
  [ "$missing" -gt 0 ] || refuse 'The file system is that full already. Raise the level.'
  if [ "$mode" = inodes ]; then
    [ "$missing" -le ${MOST_FILES} ] || refuse 'That takes over ${MOST_FILES} files, which could not be removed quickly. Use a smaller file system.'
    [ "$room" -ge $((missing * 128)) ] || refuse 'The names of that many files could use up the space. Free some first.'
    bytes=$((missing * 1024)) least=${OWN_LEFT_INODES}
  else
    installed fallocate || refuse 'fallocate is not installed where the fault runs.'
    bytes=$((missing * block)) least=$((${OWN_LEFT_MB} * 1048576 / block))
  fi
  [ "$left" -ge "$least" ] || ! holds_own_files ||
    refuse 'Smith keeps its journal or notes on this file system, so the level must leave ${OWN_LEFT_MB} MB, or ${OWN_LEFT_INODES} inodes. Lower it.'
  [ "$system" != tmpfs ] || fits_in_memory "$bytes" || refuse 'A tmpfs is kept in memory, and there is too little for that level. Lower it.'
  note="$(namespace pid) $(namespace mnt) $device $real"
}

take() {
  if [ "$mode" = inodes ]; then
    [ "$missing" -le 5000 ] || missing=5000
    seq $((taken + 1)) $((taken + missing)) | xargs touch || return 1
  else
    [ "$missing" -le $((total / 20 + 1)) ] || missing=$((total / 20 + 1))
    fallocate -o $((taken * block)) -l $((missing * block)) /proc/self/fd/3 || return 1
  fi
  taken=$((taken + missing))
}

clear_store() { rm -rf --one-file-system -- "$store"; }

hold() {
  read_note
  taken=0
  is_wanted && mkdir -- "$store" || exit 2
  trap clear_store EXIT
  trap exit TERM
  cd -- "$store" && [ "$(pwd -P)" = "$store" ] || exit 2
  [ "$mode" = inodes ] || { exec 3>space && clear_store; } || exit 2
  keep_level
}

undo() {
  read_note
  end_holder || return 1
  if [ "$mode" = inodes ]; then
    must_share mnt "$space"
    [ "$(stat -c %d -- "$real")" = "$device" ] || refuse 'The file system is no longer at its path. Mount it there, and restore again.'
  fi
  clear_store
}
`;

const level = (): z.ZodType<number> => integer({ min: 1, max: 98 });

export const diskFault = faultKind({
  schema: z.strictObject({
    type: z.literal('disk'),
    path: filePath().describe('A writable folder on the file system.'),
    used_percent: level().optional().describe('How full to make it, as df shows it.'),
    inodes_percent: level().optional().describe('In place of that, the share of its inodes.'),
    ...COMMON_KEYS,
  }),
  summary: "Fills a file system's space or inodes",
  needs: 'the right to write in the folder',
  expiresByItself: false,
  env: ['XDG_STATE_HOME'],
  moves: [
    { selector: /^node_filesystem_(avail|free)_bytes\b/, set: ['path=FOLDER', 'used_percent=N'] },
    { selector: /^node_filesystem_files_free\b/, set: ['path=FOLDER', 'inodes_percent=N'] },
  ],
  script,
  values: ({ path, used_percent, inodes_percent = 0 }) => ({
    path,
    mode: used_percent ? 'space' : 'inodes',
    level: used_percent ?? inodes_percent,
  }),
  mode: ({ used_percent }) => (used_percent ? 'space' : 'inodes'),
  names: ({ path }) => ({ path: path.split('/') }),
  contradictions({ used_percent, inodes_percent }) {
    if (used_percent && inodes_percent)
      return [{ path: ['inodes_percent'], message: 'A fault has one level.', fix: 'Remove this, or used_percent.' }];
    return used_percent || inodes_percent
      ? []
      : [{ path: ['used_percent'], message: 'This key is missing.', fix: 'Add it, or inodes_percent.' }];
  },
});

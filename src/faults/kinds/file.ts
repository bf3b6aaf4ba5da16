// This module is the `file` fault, which puts other content in a file's place, and may have its reader reload.
import * as z from 'zod';
import { choice } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind, filePath, MAX_SENT_BYTES } from '../fault-kind.js';
import { PID_FILE } from './process.js';
import { unitName } from './systemd.js';

const SIGNAL_NUMBERS = { hup: 1, usr1: 10, usr2: 12 };

// The original is never read into a copy or written to. It gets a second name in a private folder beside it, and each
// swap is one rename. So a crash leaves one whole file or the other, and the restore brings back the very same inode.
//
// The note is the mount and pid namespaces, the hash of the fault's content, the process to signal with its birth, and
// the real path.
const script = `${PID_FILE}
read_note() {
  set -f; set -- $note; set +f
  must_share mnt "$1"
  space=$2 sum=$3 pid=$4 born=$5 real=\${note#* * * * * }
  store=\${real%/*}/.smith-fault-$(digest "$run")
}

sent_content() { printf %s "\${sent#:}" | base64 -d; }
hash_input() { sha256sum | cut -d ' ' -f 1; }
has_fault() {
  [ -f "$1" ] || return 1
  [ -r "$1" ] || refuse 'This user may not read the file. Run Smith as its owner, or add via: {sudo: true}.'
  [ "$(hash_input <"$1")" = "$sum" ]
}

look() {
  if [ -z "$note" ]; then
    real=$(realpath -e -- "$path") && [ -f "$real" ] || refuse 'There is no such file, or it is not a plain one. Check path.'
    [ -n "$sent" ] || refuse 'The file under with cannot be read. It is on the host of Smith, and its path starts from the folder of the registry.'
    sum=$(sent_content | hash_input)
  else
    read_note
  fi
  if has_fault "$path"; then return 0; fi
  marked over || ! marked owed || refuse 'The file is no longer that of the fault, but its reader has not reloaded.'
  return 1
}

find_reader() {
  find_process
  born=$birth
  ! is_smith || refuse 'The pid file names Smith, or a process that it runs under. Name the process to be tested.'
  check_author
  kill -0 "$pid" || refuse 'This user may not signal the process. Run Smith as its owner, or add via: {sudo: true}.'
  # A process that waits for a signal blocks it, and has no handler.
  set -- $(sed -En 's/^Sig(Blk|Cgt):.*(....)$/0x\\2/p' "/proc/$pid/status")
  [ $((($1 | $2) >> (signal_number - 1) & 1)) = 1 ] || refuse 'The process does not handle that signal, which could end it. Check reload.signal.'
}

control() { systemctl --no-ask-password "$@"; }
unit_says() { control show --value -p "$1" -- "$unit"; }

prepare() {
  ! look || refuse 'The file has that content already.'
  [ "$(sent_content | wc -c)" -le ${MAX_SENT_BYTES} ] || refuse 'The file under with is over ${MAX_SENT_BYTES / 1024} kB. Use a smaller one.'
  must_be_allowed "$real"
  case $real in
    /proc/* | /sys/*) refuse 'This is a setting of the kernel, and no file. Use a script.' ;;
    */review-resilience/smith/* | */smith/faults/* | "$journals"/smith/*) refuse 'This file belongs to Smith. Name the file to be tested.' ;;
    /etc/sudo* | /etc/ssh/* | */.ssh/* | /etc/pam.d/* | /etc/security/* | /etc/shadow | /etc/group | /etc/nsswitch.conf | /etc/ld.so.* | /bin/* | /sbin/* | /lib* | /usr/bin/* | /usr/sbin/* | /usr/lib*.so*)
      refuse 'Logins or programs depend on this file, so the restore could be locked out. Name another.' ;;
  esac
  [ "$(stat -c %h -- "$real")" = 1 ] ||
    refuse 'The file has other hard links, which would keep the old content. Remove them, or see if a fault is there already.'
  [ "$(findmnt -n -o TARGET -T "$real" | tail -n 1)" != "$real" ] &&
    ! cat /proc/[0-9]*/mountinfo 2>/dev/null | cut -d ' ' -f 4 | grep -qxF -- "$real" ||
    refuse 'The file is mounted by itself, as into a container, and such a mount does not follow a swap. Mount its folder.'
  [ -w "\${real%/*}/" ] && if [ "$(id -u)" = 0 ]; then [ -w "$real" ]; else [ -O "$real" ] && id -G | grep -qw "$(stat -c %g -- "$real")"; fi ||
    refuse 'The file could not be replaced with its owner kept. Make it and its folder writable, or add via: {sudo: true}.'
  pid=- born=-
  [ -z "$pid_file" ] || find_reader
  if [ -n "$unit" ]; then
    [ "$(unit_says ActiveState)" = active ] && [ "$(unit_says CanReload)" = yes ] ||
      refuse 'The unit does not run, or cannot reload. Check reload.unit.'
    [ "$(id -u)" = 0 ] || refuse 'Only root is sure of the right to reload the unit. Add via: {sudo: true}.'
  fi
  thing="$(stat -c %d:%i -- "\${real%/*}/") $real"
  note="$(namespace mnt) $(namespace pid) $sum $pid $born $real"
}

change() {
  read_note
  mkdir -- "$store" && cd -- "$store" && [ "$(pwd -P)" = "$store" ] &&
    sent_content >new && cp --attributes-only --preserve=all -- "$real" new && touch new && ln -T -- "$real" original &&
    [ "$(stat -c %u:%g:%a new)" = "$(stat -c %u:%g:%a original)" ] && sync new . && mv -fT new "$real" ||
    refuse 'The file could not be replaced, and is as it was.'
  [ -z "$pid_file" ] || { is_alive "$pid" "$born" && kill -s "$signal" "$pid"; } || refuse 'The process could not be signalled.'
  # To turn down a broken configuration may be just what is tested. What the unit says of it could quote the file.
  [ -z "$unit" ] || control reload -- "$unit" >/dev/null 2>&1 || remark reload_failed
}

# A reader that has ended holds nothing of the fault. One that has started since may.
reload_again() {
  if [ -n "$unit" ]; then
    case $(unit_says ActiveState) in inactive | failed) ;; *) control reload -- "$unit" >/dev/null 2>&1 ;; esac
  elif [ -n "$pid_file" ]; then
    must_share pid "$space"
    if ! is_alive "$pid" "$born"; then
      (find_process) >/dev/null 2>&1 || return 0
      find_reader
    fi
    kill -s "$signal" "$pid"
  fi
}

undo() {
  read_note
  mark owed
  [ -d "\${real%/*}/" ] || refuse 'The folder of the file is gone. Bring it back, and restore again.'
  if [ ! -L "$real" ] && has_fault "$real"; then
    [ ! -L "$store" ] && [ -O "$store" ] && mv -fT -- "$store/original" "$real" && sync -- "\${real%/*}/" ||
      refuse 'The original could not be put back from the folder .smith-fault-* beside it. Put it back by hand, and restore again.'
  fi
  if [ -e "$store/original" ] && ! cmp -s -- "$store/original" "$real"; then remark file_was_changed; else rm -rf -- "$store" || return 1; fi
  reload_again || refuse 'The file is back, but the reload failed. Mend the service, and restore again.'
}
`;

const reload = z.strictObject({
  pid_file: filePath().optional().describe('Holds the id of the process to signal.'),
  signal: choice(['hup', 'usr1', 'usr2'], { sighup: 'hup', sigusr1: 'usr1', sigusr2: 'usr2' })
    .optional()
    .describe('The signal that makes it reload. Default: hup.'),
  unit: unitName().optional().describe('In place of those, the systemd unit to reload.'),
});

export const fileFault = faultKind({
  schema: z.strictObject({
    type: z.literal('file'),
    path: filePath().describe('The file to replace. A link is followed.'),
    with: filePath().describe("The replacement, on Smith's host."),
    reload: reload.optional().describe('What reloads after each swap: {pid_file: FILE, signal: hup} or {unit: NAME}.'),
    ...COMMON_KEYS,
  }),
  summary: "Puts other content in a file's place",
  needs: 'to be the owner of the file, or root',
  expiresByItself: false,
  env: ['XDG_STATE_HOME'],
  moves: [
    {
      selector: /^probe_ssl_earliest_cert_expiry\b/,
      set: ['path=FILE', 'with=EXPIRING_CERTIFICATE', 'reload.pid_file=FILE'],
    },
    {
      selector: /^\w+_config_last_reload_successful\b/,
      set: ['path=FILE', 'with=BROKEN_FILE', 'reload.pid_file=FILE'],
    },
  ],
  script,
  values: ({ path, reload }) => ({
    path,
    pid_file: reload?.pid_file ?? '',
    signal: (reload?.signal ?? 'hup').toUpperCase(),
    signal_number: SIGNAL_NUMBERS[reload?.signal ?? 'hup'],
    unit: reload?.unit ?? '',
  }),
  sends: (spec) => spec.with,
  mode: () => 'swap',
  names: (spec) => ({
    path: spec.path.split('/'),
    with: spec.with.split('/'),
    reload: [...(spec.reload?.pid_file?.split('/').slice(-2) ?? []), spec.reload?.unit ?? ''],
  }),
  contradictions: ({ reload }) =>
    reload && (reload.unit ? reload.pid_file || reload.signal : !reload.pid_file)
      ? [
          {
            path: ['reload'],
            message: 'It must name one way to reload.',
            fix: 'Give either pid_file, with a signal if need be, or unit.',
          },
        ]
      : [],
});

// This module holds the shell code that takes a fault's script to where it runs: here, or through sudo and ssh.
// The script and its values travel on standard input, so the line that a remote shell parses is always the same.

/** Reads `name=value` lines up to an empty one, and then the script. It is one line, which any login shell passes on. */
const RECEIVER =
  'export connection="$1"; while IFS= read -r pair && [ -n "$pair" ]; do export "$pair"; done; ' +
  'script=$(cat); export script; eval "$script"';

/** Each call makes a connection of its own, which neither asks a question nor waits for long on a dead link. */
const SSH_OPTIONS = [
  'BatchMode=yes',
  'ConnectTimeout=5',
  'ServerAliveInterval=2',
  'ServerAliveCountMax=3',
  'ControlPath=none',
  'ClearAllForwardings=yes',
  'RemoteCommand=none',
].map((option) => `-o ${option}`);

/**
 * Its arguments are the script, the verb, and the values. Only the script's own last line counts as an answer: sudo and
 * a login shell also exit with 0 and 1, which would read as present and absent. `-k` keeps sudo from relying on a
 * password that was typed a moment ago, and that will have lapsed by the restore.
 */
export const COURIER = `
script=$1 verb=$2 receiver='${RECEIVER}'
shift 2
for pair; do
  case $pair in ssh_host=* | ssh_config=* | sudo=*) export "$pair" ;; esac
done
folder=$SMITH_RUN_STATE_DIR
[ -z "$ssh_host" ] || folder=
# The restore must reach the same host, whatever becomes of the checkout.
pinned=$SMITH_RUN_STATE_DIR/ssh_config
if [ -n "$ssh_config" ] && [ "$verb" = inject ]; then
  cp -- "$ssh_config" "$pinned.new" && mv "$pinned.new" "$pinned" || exit 2
fi
[ ! -e "$pinned" ] || ssh_config=$pinned
as_root=\${sudo:+sudo -n -k -H}

deliver() {
  if [ -z "$ssh_host" ]; then $as_root sh -c "$receiver" smith-fault ''; return; fi
  ssh -T -a -x \${ssh_config:+-F "$ssh_config"} ${SSH_OPTIONS.join(' ')} -- "$ssh_host" \\
    "$as_root sh -c '$receiver' smith-fault \\"\\$SSH_CONNECTION\\""
}

seconds=$((\${SMITH_FAULT_TTL_SECONDS%.*} + 1))
reply=$(printf '%s\\n' "$@" "verb=$verb" "ttl=$seconds" "folder=$folder" "run=\${SMITH_RUN_STATE_DIR##*/}" '' "$script" | deliver)
status=$?
printf '%s\\n' "$reply"
case $verb/$reply in
  check/*'smith: absent') exit 1 ;;
  check/*'smith: present' | */*'smith: done') exit 0 ;;
  *'smith: '*) ;;
  *)
    if [ -n "$ssh_host" ] && { [ $status = 255 ] || [ -z "$sudo" ]; }; then
      echo 'smith: ssh could not run a command there. It needs a key that takes no passphrase or is in the agent, and a known host key.'
    elif [ -n "$sudo" ]; then
      echo 'smith: sudo did not run sh. It must allow that with no password.'
    fi
    ;;
esac
exit 2
`;

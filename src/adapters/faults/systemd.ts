// This module is the `systemd` fault, which stops a unit and later starts it.
// It refuses a unit whose stop a start would not wholly undo.
import * as z from 'zod';
import { matching } from '../config/fields.js';
import { COMMON_KEYS, faultKind } from './kind.js';

// The note is when the unit last became active. A later time means that somebody else has started it since.
const script = `
control() { systemctl --no-ask-password "$@"; }
property() { printf '%s\\n' "$shown" | sed -n "s/^$1=//p"; }

look() {
  installed systemctl || refuse 'systemctl is not installed where the fault runs.'
  shown=$(control show -p Id,LoadState,ActiveState,ActiveEnterTimestampMonotonic,CanStart,CanStop,Transient,RequiredBy,BoundBy,ConsistsOf -- "$unit") ||
    refuse 'systemd does not answer.'
  [ "$(property LoadState)" != not-found ] || refuse 'There is no such unit. Check unit.'
  case $(property ActiveState) in
    active | reloading | refreshing) return 1 ;;
    inactive | failed | deactivating) return 0 ;;
    *) refuse 'The unit is neither running nor stopped.' ;;
  esac
}

prepare() {
  ! look || refuse 'The unit is stopped already. Start it first.'
  thing=$(property Id) note="since $(property ActiveEnterTimestampMonotonic)"
  [ "$(property CanStart)" != no ] && [ "$(property CanStop)" != no ] && [ "$(property Transient)" != yes ] &&
    [ "$(property LoadState)" = loaded ] ||
    refuse 'The unit is transient or masked, or may not be stopped and started by hand, so its stop could not be undone.'
  for dependent in $(property RequiredBy) $(property BoundBy) $(property ConsistsOf); do
    ! control is-active --quiet -- "$dependent" ||
      refuse 'Other running units would stop with this one, and not start with it. Use a process fault, or a script.'
  done
  ! tr / '\\n' </proc/self/cgroup | grep -qxF -- "$thing" || refuse 'Smith runs inside this unit. Name the unit to be tested.'
  case \${connection:+$thing} in
    ssh.* | sshd.*) refuse 'This would stop the ssh through which it is undone.' ;;
  esac
  [ "$(id -u)" = 0 ] || refuse 'Only root is sure of the right to start the unit again. Add via: {sudo: true}.'
}

change() { control stop -- "$unit"; }

# A start also cancels a stop that is still queued, so it is sent whatever the state.
undo() {
  shown=$(control show -p ActiveState,ActiveEnterTimestampMonotonic -- "$unit") || refuse 'systemd does not answer.'
  case "$(property ActiveState) since $(property ActiveEnterTimestampMonotonic)" in
    "inactive $note" | 'inactive since 0') ;;
    inactive*) marked starting || return 0 ;;
  esac
  mark starting
  control start -- "$unit"
}
`;

const UNIT = /^(?!.*\.(target|slice|scope|mount|automount|swap|device)$)\w[\w:.@\\-]{0,254}$/;

export const systemdFault = faultKind({
  schema: z.strictObject({
    type: z.literal('systemd'),
    unit: matching(UNIT, 'the name of one service, socket, timer or path unit, such as suricata.service').describe(
      'The unit to stop, such as suricata.service.',
    ),
    ...COMMON_KEYS,
  }),
  summary: 'Stops a unit',
  needs: 'systemctl, and root',
  expiresByItself: false,
  env: [],
  script,
  values: ({ unit }) => ({ unit }),
  mode: () => 'stop',
  names: ({ unit }) => ({ unit: [unit] }),
});

// This module is the `systemd` fault, which stops a unit and later starts it.
// It refuses a unit whose stop a start would not wholly undo.
import * as z from 'zod';
import { matching } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind } from '../fault-kind.js';

// systemd has no dry run of a job, so the script follows the relations that systemd reports, as a job does. Like a job, it
// goes no further than a unit that is already in the state asked for.
//
// The note is when the unit last became active, and its real name. A later time means that somebody has started it since.
const script = `
newline='
'
control() { systemctl --no-ask-password "$@"; }
show() { shown=$(control show -- "$1") || refuse 'systemd does not answer.'; }
property() { printf '%s\\n' "$shown" | sed -n "s/^$1=//p"; }
is() { case $newline$shown$newline in *"$newline$1=$2$newline"*) ;; *) return 1 ;; esac; }
is_stopped() { is ActiveState inactive || is ActiveState failed; }

# The units in these relations, less those that led here. systemctl quotes a name that has a backslash.
related() {
  for relation; do property "$relation"; done | tr -d '"' | tr -s '\\\\' | tr ' ' '\\n' | grep . | grep -vxF -- "$visited"
}

# Runs a function on each of some units, with that unit shown.
each() { for other in $2; do (show "$other"; "$1") || exit 2; done; }

look() {
  installed systemctl || refuse 'systemctl is not installed where the fault runs.'
  set -- $note
  show "\${3:-$unit}"
  ! is LoadState not-found || refuse 'There is no such unit. Check unit.'
  case $(property ActiveState) in
    active | reloading | refreshing) return 1 ;;
    inactive | failed | deactivating) return 0 ;;
    *) refuse 'The unit is neither running nor stopped.' ;;
  esac
}

# The result that systemd keeps is that of the last start, so the conditions are tested afresh.
fails_conditions() {
  file=$(property FragmentPath)
  (cd "\${file%/*}/" && systemd-analyze condition "--unit=$(property Id)") 2>&1 | grep -qE '^(Conditions|Asserts) failed'
}

must_be_stopped() {
  is_stopped ||
    refuse 'Other running units would stop with this one: see RequiredBy, RequisiteOf, BoundBy, ConsistsOf and PropagatesStopTo in systemctl show. Use a process fault, or a script.'
}
must_stay_active() {
  is ActiveState active && ! is_unneeded ||
    refuse 'A unit in its Requisite= is stopped, or would stop, so it could not start again. Keep that unit running.'
}
must_be_loaded() {
  is LoadState loaded || ! is_stopped ||
    refuse 'A unit that it requires or triggers is missing or masked, so it could not start again. Put that unit back.'
}
must_not_serve() {
  is_stopped || refuse 'The service of this socket runs, and systemd would refuse to start the socket beside it. Name the service, or use a network fault.'
}

# A unit that is started along with ours does no harm if it runs already, cannot start, or does one job and ends.
must_not_linger() {
  is_stopped && is LoadState loaded && ! fails_conditions || return 0
  is Type oneshot && is RemainAfterExit no ||
    refuse 'A stopped unit that it wants, requires or names in OnSuccess= would be left running: see systemctl list-dependencies. Start that unit first, or mask it.'
  visited=$visited$newline$(property Id)
  each must_not_linger "$(related Wants Requires BindsTo Upholds OnSuccess)"
}

is_unneeded() {
  is StopWhenUnneeded yes && ! is_stopped || return 1
  set -- $(related WantedBy RequiredBy RequisiteOf BoundBy UpheldBy)
  [ $# = 0 ] || ! control is-active --quiet -- "$@"
}
may_follow() { ! is_unneeded || must_come_back; }

must_come_back() {
  visited=$visited$newline$(property Id)
  ! is Transient yes && is LoadState loaded ||
    refuse 'The unit is transient or masked, so its stop could not be undone. Use a process fault.'
  ! is NeedDaemonReload yes ||
    refuse 'Its unit file has changed on disk, so it would not come back as it is. Run systemctl daemon-reload, and restart it.'
  ! { property SuccessAction; property FailureAction; } | grep -qvx none ||
    refuse 'Its SuccessAction= or FailureAction= could take the host down when it stops. Use a process fault.'
  ! fails_conditions ||
    refuse 'A condition or assertion of the unit does not hold now, so it could not start again. See systemd-analyze condition --unit.'
  ! tr / '\\n' </proc/self/cgroup | grep -qxF -- "$(property Id)" || refuse 'Smith runs inside this unit. Name the unit to be tested.'
  if is Accept no; then each must_not_serve "$(related Triggers)"; fi
  each must_be_stopped "$(related RequiredBy RequisiteOf BoundBy ConsistsOf PropagatesStopTo Conflicts ConflictedBy)"
  each must_stay_active "$(related Requisite)"
  each must_be_loaded "$(related Requires BindsTo Triggers)"
  each must_not_linger "$(related Wants Requires BindsTo Upholds OnSuccess)"
  each may_follow "$(related Wants Requires BindsTo Upholds)"
}

prepare() {
  ! look || refuse 'The unit is stopped already. Start it first.'
  unit=$(property Id)
  thing=$unit visited=$unit note="since $(property ActiveEnterTimestampMonotonic) $unit"
  ! is CanStart no && ! is CanStop no ||
    refuse 'The unit is masked, or may not be stopped and started by hand, so its stop could not be undone. Use a process fault.'
  ! is FreezerState frozen || refuse 'The unit is frozen. Thaw it first.'
  must_come_back
  case \${connection:+$thing} in
    ssh.* | sshd.*) refuse 'This would stop the ssh through which it is undone.' ;;
  esac
  [ "$(id -u)" = 0 ] || refuse 'Only root is sure of the right to start the unit again. Add via: {sudo: true}.'
}

change() { control stop -- "$unit"; }

# A start also cancels a stop that is still queued, so it is sent whatever the state.
undo() {
  set -- $note
  unit=\${3:-$unit}
  show "$unit"
  case "$(property ActiveState) $(property ActiveEnterTimestampMonotonic)" in
    "inactive $2" | 'inactive 0') ;;
    inactive*) marked starting || return 0 ;;
  esac
  mark starting
  # Recent starts count against its start limit.
  ! is_stopped || control reset-failed -- "$unit" 2>/dev/null
  # A start that is skipped for a condition succeeds too.
  control start -- "$unit" && show "$unit" && ! is_stopped ||
    refuse 'The unit did not start. Mend what systemctl status shows, and restore again.'
}
`;

const UNIT = /^(?!.*\.(target|slice|scope|mount|automount|swap|device)$)\w[\w:.@\\-]{0,254}$/;

export const unitName = (): z.ZodType<string> =>
  matching(UNIT, 'the name of one service, socket, timer or path unit, such as suricata.service');

export const systemdFault = faultKind({
  schema: z.strictObject({
    type: z.literal('systemd'),
    unit: unitName().describe('The unit to stop, such as suricata.service.'),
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

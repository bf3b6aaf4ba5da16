// This module is the `docker` fault, which pauses or stops a container.
import * as z from 'zod';
import { choice, matching } from '../config/fields.js';
import { COMMON_KEYS, faultKind } from './kind.js';

// The note is the container's id and when it started, since its name may pass to another during the fault.
const script = `
# Sets id, to nothing if there is no such container, and status, started and auto_remove.
read_state() {
  installed docker || refuse 'docker is not installed where the fault runs.'
  id=\${note% *}
  if found=$(docker inspect --type container --format '{{.Id}} {{.State.Status}} {{.State.StartedAt}} {{.HostConfig.AutoRemove}}' -- "\${id:-$container_name}" 2>&1); then
    set -- $(printf '%s\\n' "$found" | tail -n 1)
  else
    echo "$found" >&2
    case $found in
      *'No such container'* | *'No such object'* | *'no such container'*) set -- ;;
      *) refuse 'Docker does not answer. Check that it runs, and that this user may use it.' ;;
    esac
  fi
  id=\${1-} status=\${2-} started=\${3-} auto_remove=\${4-}
}

look() {
  read_state
  [ -n "$id$note" ] || refuse 'There is no such container. Check container.'
  [ "$status" = paused ] || [ "$status" = exited ]
}

prepare() {
  ! look && [ "$status" = running ] || refuse 'The container is not running, or is paused already. Start it first.'
  [ "$mode" = pause ] || [ "$auto_remove" = false ] ||
    refuse 'Docker deletes this container when it stops, since it was run with --rm. Use mode: pause.'
  ! grep -qs "/containers/$id/hostname" /proc/self/mountinfo || refuse 'Smith runs inside this container. Name the one to be tested.'
  note="$id $started" thing=$id
}

change() { docker "$mode" "$id" >&2; }

undo() {
  read_state
  [ "$id $started" = "$note" ] || return 0
  case $mode/$status in
    pause/paused) docker unpause "$id" >&2 ;;
    stop/exited) docker start "$id" >&2 ;;
    # Docker goes on with a stop whose client was ended, and shows the container as running until it is through.
    stop/running) marked returned || { docker stop "$id" && docker start "$id"; } >&2 ;;
  esac
}
`;

export const dockerFault = faultKind({
  schema: z.strictObject({
    type: z.literal('docker'),
    container: matching(/^[a-zA-Z\d][\w.-]{0,254}$/, 'the name of one container').describe("The container's name."),
    mode: choice(['pause', 'stop']).optional().describe('pause freezes its processes; stop ends them. Default: pause.'),
    ...COMMON_KEYS,
  }),
  summary: 'Pauses or stops a container',
  needs: 'docker, and the right to use it',
  expiresByItself: false,
  env: ['DOCKER_HOST', 'DOCKER_CONTEXT', 'DOCKER_CONFIG', 'DOCKER_CERT_PATH', 'DOCKER_TLS_VERIFY'],
  script,
  values: ({ container, mode = 'pause' }) => ({ container_name: container, mode }),
  mode: ({ mode = 'pause' }) => mode,
  names: ({ container }) => ({ container: [container] }),
});

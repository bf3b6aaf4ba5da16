// This module is the `docker` fault, which pauses or stops a container.
import * as z from 'zod';
import { choice, matching } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind } from '../fault-kind.js';

// The note is the container's id and when it started, since its name may pass to another during the fault. Then come a
// digest of the daemon, and the context and host that led to it, since `docker context use` changes where docker goes.
const script = `
follow_note() {
  set -f; set -- $note; set +f
  noted_id=\${1-} noted_start=\${2-} noted_daemon=\${3-}
  [ -n "$note" ] || return 0
  unset DOCKER_CONTEXT DOCKER_HOST
  [ "$4" = - ] || export DOCKER_CONTEXT="$4"
  [ "$5" = - ] || export DOCKER_HOST="$5"
}

daemon() { digest "$(docker context inspect --format '{{.Endpoints.docker.Host}}') $(docker info --format '{{.ID}}')"; }

# Sets id, status, started and auto_remove, and fails if there is no such container.
read_container() {
  if ! found=$(docker inspect --type container --format '{{.Id}} {{.State.Status}} {{.State.StartedAt}} {{.HostConfig.AutoRemove}}' -- "$1" 2>&1); then
    echo "$found" >&2
    case $found in *'No such container'* | *'No such object'* | *'no such container'*) return 1 ;; esac
    refuse 'Docker does not answer. Check that it runs, and that this user may use it.'
  fi
  set -- $(printf '%s\\n' "$found" | tail -n 1)
  id=\${1-} status=\${2-} started=\${3-} auto_remove=\${4-}
}

# Fails if the container has been replaced by another of its name, which is the only way for it to be rightly gone.
read_state() {
  installed docker || refuse 'docker is not installed where the fault runs.'
  follow_note
  read_container "\${noted_id:-$container_name}" && return
  [ -n "$note" ] || refuse 'There is no such container. Check container.'
  [ "$(daemon)" = "$noted_daemon" ] || refuse 'Docker now leads to another daemon than the one that has the fault. Point its context back.'
  read_container "$container_name" || refuse 'The container has been removed. Create one of its name again.'
  return 1
}

look() { read_state && { [ "$status" = paused ] || [ "$status" = exited ]; }; }

# Those that have joined its namespaces would be left with the old ones, and a start makes new ones.
is_shared() {
  running=$(docker ps --quiet) || refuse 'Docker does not answer. Check that it runs, and that this user may use it.'
  for joined in $(docker inspect --type container --format '{{.HostConfig.NetworkMode}} {{.HostConfig.PidMode}} {{.HostConfig.IpcMode}}' -- $running); do
    case $joined in container:*) ;; *) continue ;; esac
    [ "$(read_container "\${joined#container:}" && echo "$id")" != "$id" ] || return 0
  done
  return 1
}

prepare() {
  ! look && [ "$status" = running ] || refuse 'The container is not running, or is paused already. Start it first.'
  if [ "$mode" = stop ]; then
    [ "$auto_remove" = false ] || refuse 'Docker deletes this container when it stops, since it was run with --rm. Use mode: pause.'
    ! is_shared || refuse 'Other containers share the network, processes or memory of this one, and would not get them back. Use mode: pause.'
  fi
  ! grep -qs "/containers/$id/hostname" /proc/self/mountinfo || refuse 'Smith runs inside this container. Name the one to be tested.'
  context=$(docker context inspect --format '{{.Name}}') || context=
  note="$id $started $(daemon) \${context:--} \${DOCKER_HOST:--}" thing=$id
}

change() { follow_note; docker "$mode" "$id" >&2; }

undo() {
  read_state && [ "$started" = "$noted_start" ] || return 0
  case $mode/$status in
    pause/paused) docker unpause "$id" >&2 ;;
    stop/exited) docker start "$id" >&2 ;;
    # Docker goes on with a stop whose client was ended, and shows the container as running until it is through.
    stop/running) marked returned || { docker stop "$id" && docker start "$id"; } >&2 ;;
    */removing | */dead) return 1 ;;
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

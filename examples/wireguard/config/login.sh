#!/bin/sh
# Usage: login.sh NAMESPACE
# The lab's way in for ssh: an sshd inside the node, on standard input and output. It listens on no port, and stands for
# a management network that does not depend on the mesh.
set -eu
PATH=$PATH:/usr/sbin:/sbin
cd "$(dirname "$0")"

# sshd wants /run/sshd. `ip netns exec` gives it mounts of its own, so the host's /run is not touched.
exec ip netns exec "$1" sh -c 'mount -n -t tmpfs -o mode=755 none /run && mkdir /run/sshd && exec "$@"' login \
  "$(command -v sshd)" -i -E "$PWD/sshd.log" -f "$PWD/sshd_config"

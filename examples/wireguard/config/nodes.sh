#!/bin/sh
# Usage: LAB=NAME nodes.sh up|down
# Makes or removes the mesh. Each node is a network namespace, $LAB-<node>, wired to a bridge in $LAB-wire.
# The host's own interfaces and routes are never touched.
set -eu
umask 077

NODES='edge east west'
PORTAL=10.77.1.1 # Served by east and by west.
LEDGER=10.77.1.2 # Served by west alone.

number() { case $1 in edge) echo 1 ;; east) echo 2 ;; west) echo 3 ;; esac }
# Tunnels' control sockets share one folder, so their names must be unique on the whole machine.
tunnel() { echo "wg${LAB##*-}-$1"; }
inside() { (namespace=$LAB-$1 && shift && exec ip netns exec "$namespace" "$@"); }

add_node() {
  ip netns add "$LAB-$1"
  ip -n "$LAB-wire" link add name "$1" type veth peer name uplink netns "$LAB-$1"
  ip -n "$LAB-wire" link set dev "$1" master bridge0 up
  ip -n "$LAB-$1" address add "192.0.2.$(number "$1")/24" dev uplink
  ip -n "$LAB-$1" link set dev uplink up
  ip -n "$LAB-$1" link set dev lo up

  wg genkey | tee "$1.key" | wg pubkey >"$1.pub"
  inside "$1" wireguard-go "$(tunnel "$1")" >"$1.log" 2>&1
  inside "$1" wg set "$(tunnel "$1")" listen-port 51820 private-key "$1.key"
  ip -n "$LAB-$1" address add "10.77.0.$(number "$1")/16" dev "$(tunnel "$1")"
  ip -n "$LAB-$1" link set dev "$(tunnel "$1")" up
}

add_peer() {
  inside "$1" wg set "$(tunnel "$1")" peer "$(cat "$2.pub")" \
    endpoint "192.0.2.$(number "$2"):51820" allowed-ips "10.77.0.$(number "$2")/32"
}

serve() {
  node=$1 && shift
  for address; do ip -n "$LAB-$node" address add "$address/32" dev lo; done
  inside "$node" env NODE="$node" ADDRESS=:80 haproxy -D -f node.cfg
}

# Smith reaches a node as `ssh -F ssh_config NODE`, with keys that are made for this lab alone.
allow_ssh() {
  for key in smith_key host_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done
  echo "* $(cat host_key.pub)" >known_hosts
  cat >sshd_config <<END
HostKey "$PWD/host_key"
AuthorizedKeysFile "$PWD/smith_key.pub"
SetEnv "HOME=$PWD"
StrictModes no
END
  cat >ssh_config <<END
User root
IdentityFile "$PWD/smith_key"
UserKnownHostsFile "$PWD/known_hosts"
ProxyCommand "$PWD/login.sh" $LAB-%h
END
}

up() {
  allow_ssh
  ip netns add "$LAB-wire"
  ip -n "$LAB-wire" link add name bridge0 up type bridge
  for node in $NODES; do add_node "$node"; done
  for node in $NODES; do
    for peer in $NODES; do [ "$node" = "$peer" ] || add_peer "$node" "$peer"; done
  done
  serve east $PORTAL
  serve west $PORTAL $LEDGER
  ip netns exec "$LAB-edge" ./router.sh "$(tunnel edge)" $PORTAL $LEDGER >router.log 2>&1 &
}

down() {
  for node in $NODES wire; do
    [ -e "/run/netns/$LAB-$node" ] || continue
    for pid in $(ip netns pids "$LAB-$node"); do kill -KILL "$pid" 2>/dev/null || true; done
    ip netns delete "$LAB-$node"
    rm -f "/run/wireguard/$(tunnel "$node").sock"
  done
}

"$1"

#!/bin/sh
# Usage: nodes.sh up|down
# Starts or ends every node in nodes.txt, with the script that the experiments use.
set -eu

if [ "$1" = up ]; then verb='start'; else verb='kill'; fi
while read -r name _; do
  ../review-resilience/smith/actions/node.sh "$verb" "$name"
done <nodes.txt

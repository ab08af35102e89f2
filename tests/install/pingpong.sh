#!/usr/bin/env bash
# Runs stock pingpong between the nodes of fat-tree:2,1,1, and checks that it crossed the spine.
# Usage: pingpong.sh NODE1'S-FABRIC NODE2'S-FABRIC
set -euo pipefail

timeout 300 ibemu run --fabric "$1" --node node1 -- ibv_rc_pingpong -c >/dev/null &
server=$!
until grep -qs ":$(printf %04X 18515) [0:]* 0A" /proc/net/tcp /proc/net/tcp6; do
  kill -0 $server
  sleep 0.05
done
timeout 300 ibemu run --fabric "$2" --node node2 -- ibv_rc_pingpong -c 127.0.0.1
wait $server

# 1000 messages each way, of four packets each.
sent=$(ibemu status --fabric "$2" | awk '$1 == "spine1:2" && $3 == "Active" { print $7 }')
echo "spine1:2 has sent $sent packets."
((sent >= 4000))

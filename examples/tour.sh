#!/usr/bin/env bash
# Stock verbs programs between node1 and node2. Run it on a fabric:
#   ibemu run --topology fat-tree:2,2,1 -- examples/tour.sh
set -euo pipefail

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

is_listening() {
  [[ -n $(ss --no-header --listening --tcp "sport = $1") ]]
}

# The two ends swap their InfiniBand addresses over TCP, so the server has to be listening first.
pair() {
  local port=18515 server
  while is_listening $port; do ((++port)); done

  printf '\n$ ibemu run --node node1 -- %s -p %s &' "$*" $port
  ibemu run --node node1 -- "$@" -p $port >/dev/null &
  server=$!
  trap 'kill $server 2>/dev/null' EXIT
  until is_listening $port; do
    kill -0 $server
    sleep 0.05
  done
  show ibemu run --node node2 -- "$@" -p $port 127.0.0.1
  wait $server
  trap - EXIT
}

show ibemu run --node node1 -- ibv_devinfo
pair ibv_rc_pingpong
pair ib_write_bw -F
show ibemu status

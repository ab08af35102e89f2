#!/usr/bin/env bash
# Runs both ends of a program in one terminal: the server, and the client once the server listens.
# The program must take `-p PORT`, and as a client the server's host, as perftest's do. The client's
# output is shown as it comes, and the server's after it unless -q is given.
set -euo pipefail

show_server=true
if [[ ${1-} == -q ]]; then
  show_server=false
  shift
fi
if (($# < 3)); then
  echo "usage: pair [-q] SERVER_NODE CLIENT_NODE PROGRAM [ARGUMENT...]" >&2
  exit 2
fi
server_node=$1 client_node=$2
shift 2

in_use() {
  [[ -n $(ss --no-header --tcp "$1" "sport = $port") ]]
}

# At random, since a whole class may share the machine, and below the ports that Linux hands out.
while port=$((20000 + RANDOM % 10000)) && in_use --all; do :; done

log=$(mktemp)
ibemu run --quiet --node "$server_node" -- "$@" -p $port >"$log" 2>&1 &
server=$!
trap 'kill $server 2>/dev/null || true; rm "$log"' EXIT
until in_use --listening || ! kill -0 $server 2>/dev/null; do sleep 0.02; done

status=0
if in_use --listening; then
  ibemu run --quiet --node "$client_node" -- "$@" -p $port 127.0.0.1 || status=$?
fi
# A server may wait for ever for a client that has failed.
if ((status != 0)); then
  kill $server 2>/dev/null || true
  wait $server || true
elif ! wait $server; then
  status=1 show_server=true
fi
if $show_server; then sed 's/^/server: /' "$log"; fi
exit $status

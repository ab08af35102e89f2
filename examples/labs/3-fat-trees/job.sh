#!/usr/bin/env bash
# Runs ./allreduce with one MPI rank on each of the given nodes, in that order.
set -euo pipefail

if (($# == 0)); then
  echo "usage: ./job.sh NODE..." >&2
  exit 2
fi

# Each rank comes back here to take its node. Without --force-verbs, MPI would notice that the ranks
# share a machine, and skip the fabric.
if [[ -v OMPI_COMM_WORLD_RANK ]]; then
  shift "$OMPI_COMM_WORLD_RANK"
  exec ibemu run --quiet --force-verbs --node "$1" -- ./allreduce
fi

# Push the data. By default the receiver would fetch it, and its requests would wait behind the data
# that it is sending itself, which blurs what the routes do.
export UCX_RNDV_THRESH=inf

# Open MPI's algorithm 4 is the ring, in which each rank sends only to the next.
exec mpirun --oversubscribe -n $# \
  --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm 4 "$0" "$@"

#!/usr/bin/env bash
# Runs ./allreduce with one MPI rank on each of the given nodes, in that order.
set -euo pipefail

if (($# == 0)); then
  echo "usage: ./job.sh NODE..." >&2
  exit 2
fi

ranks=()
for node in "$@"; do
  # Without --force-verbs, MPI would notice that the ranks share a machine, and skip the fabric.
  ranks+=(: -n 1 ibemu run --quiet --force-verbs --node "$node" -- ./allreduce)
done

# Push the data. By default the receiver would fetch it, and its requests would wait behind the data
# that it is sending itself, which blurs what the routes do.
export UCX_RNDV_THRESH=inf

# Open MPI's algorithm 4 is the ring, in which each rank sends only to the next.
exec mpirun --oversubscribe \
  --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm 4 "${ranks[@]:1}"

"""What every build of MPICH must do under --force-verbs."""

from __future__ import annotations

from collections.abc import Mapping

from harness import Host, Word
from messages import messages_of

RANKS = 3
# In mpi_check.c, the largest all-to-all alone brings each rank 4 MiB from each of the others.
BYTES_PER_RANK = (RANKS - 1) * (4 << 20)


def job(mpiexec: Word, mpi_check: Word) -> tuple[Word, ...]:
    """The command that runs a rank on each of three nodes, and expects their traffic."""
    run = ("ibemu", "run", "--force-verbs", f"--expect-traffic={RANKS * BYTES_PER_RANK}")
    return (*run, mpiexec, "-n", RANKS, "ibemu", "run", "--node", "auto", mpi_check)


def check_messages_cross(
    host: Host, mpiexec: Word, mpi_check: Word, env: Mapping[str, str] | None = None
) -> None:
    fabric = host.up(f"star:{RANKS}")
    result = host.run(*job(mpiexec, mpi_check), env=env)
    assert result.stdout.count("is right") == RANKS, result
    (message,) = messages_of(result)
    assert message.endswith("bytes crossed the fabric"), result
    ports = fabric.ports()
    for port in range(1, RANKS + 1):
        assert ports[f"sw1:{port}"]["counters"]["xmit_bytes"] > BYTES_PER_RANK

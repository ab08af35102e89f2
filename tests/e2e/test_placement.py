"""Ranks that all inherit their launcher's node are pointed out, once."""

import pytest

from harness import LOOPBACK
from messages import messages_of

HYDRA = ("mpiexec.mpich", "-n", 3)
OPEN_MPI = ("mpirun.openmpi", "--oversubscribe", "-n", 3)
RUN = ("ibemu", "run")


def assert_warned(result, node):
    (warning,) = messages_of(result)
    assert f"all 3 ranks are on {node}" in warning
    assert "'mpiexec -n 3 ibemu run --node auto -- PROGRAM'" in warning


@pytest.mark.parametrize("command", [(*RUN, *HYDRA), (*RUN, *OPEN_MPI), (*HYDRA, *RUN)])
def test_each_job_on_an_inherited_node_gets_one_warning(fabric, command):
    for _ in range(2):
        assert_warned(fabric.host.run(*command, "ibv_devinfo"), "node1")


def test_a_launcher_in_a_shell_that_env_has_set_up(fabric):
    on_node = ("sh", "-c", 'eval "$(ibemu env --node node2)"; "$@"', "sh")
    hosts = ("-launcher", "fork", "-localhost", LOOPBACK, "-hosts", f"localhost,{LOOPBACK}")
    assert_warned(fabric.host.run(*on_node, *HYDRA, *hosts, "ibv_devinfo"), "node2")


def test_a_launcher_that_is_itself_a_rank_places_only_itself(fabric):
    command = (*RUN, "--node", "auto", *HYDRA, "ibv_devinfo")
    assert_warned(fabric.host.run(*command, env={"SLURM_PROCID": "1"}), "node2")


@pytest.mark.parametrize(
    "command",
    [
        (*RUN, *HYDRA, *RUN, "--node", "auto"),
        (*RUN, *HYDRA, *RUN, "--node", "node1"),
        (*RUN, *HYDRA, "sh", "-c", 'IBEMU_NODE=node$((PMI_RANK % 2 + 1)) "$0"'),
        (*RUN, "--quiet", *HYDRA),
        (*RUN, "--topology", "star:1", *HYDRA),
        (*RUN, "mpiexec.mpich", "-n", 1),
        (*RUN, "env", "RANK=captain", "WORLD_SIZE=2"),
    ],
)
def test_no_warning_where_the_user_has_had_a_say(fabric, command):
    assert messages_of(fabric.host.run(*command, "ibv_devinfo")) == []

"""What stock programs see when a peer or the daemon dies."""

import os
import signal
from pathlib import Path

from harness import is_alive, wait_for

ENDLESS_WRITES = ("ib_write_bw", "-F", "-D", 3600)
RETRY_EXCEEDED, FLUSHED = 12, 5

FORKING_PROGRAM = """
import os, time
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.qp import QP, QPInitAttr

context = Context(name="ibemu0")
cq = CQ(context, 8)
qp = QP(PD(context), QPInitAttr(scq=cq, rcq=cq))
if os.fork() == 0:
    print(os.getpid(), flush=True)
time.sleep(3600)
"""


def attachments(daemon_pid):
    return Path(f"/proc/{daemon_pid}/maps").read_text().count("memfd:ibemu")


def test_a_killed_peer_gives_retry_exceeded_and_disturbs_nobody_else(fabric):
    server, client = fabric.start_pair(*ENDLESS_WRITES)
    fabric.wait_for_traffic("node1")
    (victim,) = fabric.processes("node1")
    bystanders = fabric.start_pair("ibv_rc_pingpong", "-c", "-n", 3000)
    bystanders[1].wait_for_output("remote address")

    os.kill(victim["pid"], signal.SIGKILL)

    assert server.wait(check=False).status == -signal.SIGKILL
    assert f"Failed status {RETRY_EXCEEDED}:" in client.wait(check=False).stderr
    for bystander in bystanders:
        output = bystander.wait().stdout
        assert "3000 iters in" in output
        assert "invalid data" not in output
    assert fabric.processes("node1") == []
    assert fabric.ports()["node1:1"]["drops"]["no_such_qp"] > 0


def test_a_killed_program_is_freed_though_its_forked_child_lives(fabric):
    program = fabric.start("node1", "/usr/bin/python3", "-c", FORKING_PROGRAM)
    program.wait_for_output("\n")
    (parent,) = fabric.processes("node1")
    assert (parent["queue_pairs"], attachments(fabric.daemon_pid)) == (1, 1)

    os.kill(parent["pid"], signal.SIGKILL)

    wait_for(lambda: attachments(fabric.daemon_pid) == 0, "its rings to be freed")
    assert fabric.processes("node1") == []
    assert is_alive(int(program.stdout))


def test_a_killed_daemon_gives_device_fatal_and_flushed_completions(fabric):
    watcher = fabric.start("node1", "ibv_asyncwatch")
    watcher.wait_for_output("async event FD")
    ends = fabric.start_pair("ibv_rc_pingpong", "-e", "-n", 10**9)
    fabric.wait_for_traffic("node1")

    os.kill(fabric.daemon_pid, signal.SIGKILL)

    watcher.wait_for_output("IBV_EVENT_DEVICE_FATAL")
    for end in ends:
        result = end.wait(check=False)
        assert result.status == 1
        assert f"Work Request Flushed Error ({FLUSHED})" in result.stderr, result


def test_a_stopped_program_holds_up_nobody_on_its_node(fabric):
    fabric.start_pair(*ENDLESS_WRITES, "-u", 0)
    fabric.wait_for_traffic("node1")
    (stopped,) = fabric.processes("node1")
    os.kill(stopped["pid"], signal.SIGSTOP)

    fabric.run_pair("ibv_rc_pingpong", packets=1000)

    os.kill(stopped["pid"], signal.SIGCONT)
    fabric.wait_for_traffic("node1", packets=10_000)

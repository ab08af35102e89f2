"""`ibemu why` and what `run` says, beyond single mistakes; and peers that do not run."""

import json
import os
import re
import signal
import time

import pytest

from harness import is_alive, wait_for

SCENARIO = "version: 1\nfaults:\n  - {kind: verb-error, target: node1, verb: ibv_query_port}\n"

MANY_REFUSALS = """
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPInitAttr

context = Context(name="ibemu0")
cq, pd = CQ(context, 8), PD(context)
for _ in range(300):
    try:
        QP(pd, QPInitAttr(scq=cq, rcq=cq)).modify(QPAttr(qp_state=3), 1)
    except Exception:
        pass
"""


def why(host, *options):
    return json.loads(host.run("ibemu", "why", "--json", *options).stdout)


def test_sound_programs_have_nothing_to_explain(fabric):
    for program in (
        ("ibv_rc_pingpong",),
        ("ibv_ud_pingpong", "-s", 1024),
        ("ib_write_bw", "-F", "-n", 100),
    ):
        for result in fabric.run_pair(*program):
            assert "ibemu:" not in result.stderr
    assert fabric.why() == {"fabric": "default", "running": True, "failures": [], "stuck": []}
    assert fabric.ibemu("why").stdout == "No failures on fabric 'default'.\n"


@pytest.mark.parametrize("killed", [False, True])
def test_failures_outlive_their_fabric(host, killed):
    fabric = host.up("star:2", "--faults", host.write("s.yaml", SCENARIO))
    fabric.run("node1", "ibv_devinfo", check=False)
    before = fabric.why()["failures"]
    assert before[0]["what"] == "ibv_query_port failed with ENOMEM"

    if killed:
        wait_for((host.runtime / "default/ibemu-failures.json").exists, "them to be saved")
        os.kill(daemon := fabric.daemon_pid, signal.SIGKILL)
        wait_for(lambda: not is_alive(daemon), "the daemon's end")
    else:
        fabric.down()

    assert (why(host)["running"], why(host)["failures"]) == (False, before)
    assert "which is not running" in host.run("ibemu", "why").stdout
    host.run("ibemu", "run", "true")
    assert why(host)["failures"] == []


def test_failures_of_a_private_fabric_outlive_it(host):
    assert why(host)["failures"] == []
    host.run("ibemu", "run", "--faults", host.write("s.yaml", SCENARIO), "ibv_devinfo", check=False)
    assert why(host)["failures"][0]["local"]["program"] == "ibv_devinfo"
    assert why(host, "--fabric", "other")["failures"] == []


def test_a_flood_is_rate_limited_and_the_history_bounded(fabric):
    errors = fabric.run("node1", "python3", "-c", MANY_REFUSALS).stderr
    assert 10 <= errors.count("ibv_modify_qp failed") < 100
    assert errors.endswith("ibemu: more failures were not shown; see 'ibemu why'\n")
    assert [failure["id"] for failure in fabric.why()["failures"]] == list(range(101, 301))


def test_report_has_failures_faults_and_counters(host):
    options = ("--faults", host.write("s.yaml", SCENARIO), "--report", "r.json")
    result = host.run("ibemu", "run", *options, "ibv_devinfo", check=False)

    report = json.loads((host.home / "r.json").read_text())
    assert (report["command"], report["exit_status"]) == (["ibv_devinfo"], result.status)
    assert report["failures"][0]["message"] in result.stderr
    assert report["faults"][0]["fired"] == 1
    assert report["status"]["switches"][0]["ports"][0]["counters"]["xmit_packets"] > 0

    refused = host.run("ibemu", "run", "--report", "no/r.json", "echo", "ran", check=False)
    assert (refused.status, refused.stdout) == (1, "")


def test_a_killed_peer_is_named(fabric):
    _, client = fabric.start_pair("ib_write_bw", "-F", "--run_infinitely")
    fabric.wait_for_traffic("node1")
    (peer,) = fabric.processes("node1")

    os.kill(peer["pid"], signal.SIGKILL)

    assert re.search(
        rf"status 12.*\(ib_write_bw, pid {peer['pid']}\) has exited",
        client.wait(check=False).stderr,
    )


@pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw", "ib_send_bw"])
@pytest.mark.parametrize("who", ["node1", "node2", "daemon"])
def test_a_pause_costs_no_retries(fabric, program, who):
    # The retry budget is 8 x 17 ms.
    ends = fabric.start_pair(program, "-F", "--run_infinitely", "-D", 1, "-u", 12)
    fabric.wait_for_traffic("node1")
    pid = fabric.daemon_pid if who == "daemon" else fabric.processes(who)[0]["pid"]

    os.kill(pid, signal.SIGSTOP)
    if who == "node1":
        ends[1].wait_for_output("the peer's process is not running")
        fabric.run_pair("ibv_rc_pingpong", packets=4000)
    else:
        time.sleep(0.5)  # This is the pause, and not a wait for something.
    os.kill(pid, signal.SIGCONT)

    fabric.wait_for_traffic("node2" if program == "ib_read_bw" else "node1", 20_000)
    assert all(end.is_running() for end in ends)
    assert {failure["kind"] for failure in fabric.why()["failures"]} <= {"stall"}
    assert fabric.why()["stuck"] == []

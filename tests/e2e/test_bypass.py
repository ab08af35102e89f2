"""The bypass, as stock programs and the command line show them."""

import os
import signal

import pytest

from harness import wait_for
from subnet import lid, query, route, streaming, wait_for_state


@pytest.fixture(autouse=True)
def _bypass_by_default(host):
    host.env.pop("IBEMU_NO_CUT_THROUGH", None)


def bypass_status(fabric):
    return fabric.status()["cut_through"]


def wait_for_bypasses(fabric, count=2):
    wait_for(lambda: bypass_status(fabric)["lanes"] == count, f"{count} bypasses")


@pytest.mark.parametrize(
    "command",
    [
        ("ibv_rc_pingpong", "-c", "-n", 20000),
        ("ibv_rc_pingpong", "-e", "-n", 5000),
        ("ibv_uc_pingpong", "-c", "-n", 20000),
        ("ibv_ud_pingpong", "-c", "-n", 20000),
        ("ib_write_lat", "-F", "-n", 5000),
        ("ib_read_bw", "-F", "-n", 2000),
        ("ib_atomic_lat", "-F", "-n", 5000),
    ],
    ids=lambda command: "".join(command[:2]),
)
def test_stock_programs_work_both_ways(host, command):
    for name, options in (("bypass", ()), ("daemon", ("--no-cut-through",))):
        fabric = host.up("fat-tree:2,2,1", *options, name=name)
        fabric.run_pair(*command, packets=2000)
        assert (bypass_status(fabric)["packets"] > 0) == (name == "bypass")
        assert not any(port["drops"] for port in fabric.ports().values())


def test_perfquery_and_sysfs_count_what_took_a_bypass(fabric):
    with streaming(fabric):
        wait_for_bypasses(fabric)
        fabric.wait_for_traffic("node1", 50_000)
        least = fabric.ports()["node1:1"]["counters"]["rcv_packets"]
        counted = query(fabric, "perfquery", "-x", lid(fabric, "leaf1"), 1)["PortXmitPkts"]
        path = "/sys/class/infiniband/ibemu0/ports/1/counters/port_rcv_packets"
        in_sysfs = fabric.run("node1", "cat", path).stdout
        most = fabric.ports()["node1:1"]["counters"]["rcv_packets"]
    assert least < int(counted) < int(in_sysfs) < most


def test_a_capture_sees_every_packet_from_its_start(fabric):
    with streaming(fabric, "node1", "node2", "-s", 64):
        wait_for_bypasses(fabric)
        capture = fabric.host.start("ibemu", "capture", "/dev/null", "node1:1")
        capture.wait_for_output("capturing")
        before = bypass_status(fabric)
        fabric.wait_for_traffic("node1", 10_000)
        assert (before["enabled"], before["reason"]) == (False, "a capture is running")
        assert "a capture is running" in fabric.ibemu("status").stdout
        # Each of the two writers may have been in the middle of one.
        assert bypass_status(fabric)["packets"] <= before["packets"] + 2
        os.kill(capture.pid, signal.SIGINT)
        wait_for_bypasses(fabric)


def test_a_process_whose_adapter_has_failed_keeps_no_bypass(fabric):
    fabric.start_pair("ib_write_bw", "-F", "--run_infinitely")
    wait_for_bypasses(fabric)
    # Stopped, the programs can neither exit on the failure nor end a bypass themselves.
    for node in ("node1", "node2"):
        os.kill(fabric.processes(node)[0]["pid"], signal.SIGSTOP)
    assert bypass_status(fabric)["memory"] == 2 << 20
    for node in ("node1", "node2"):
        fabric.ibemu("fault", "add", "device-fatal", node)
    assert bypass_status(fabric)["memory"] == 0


def test_bypasses_follow_a_reroute(fabric):
    def relayed(spine):
        return fabric.ports()[f"{spine}:2"]["counters"]["rcv_data_packets"]

    with streaming(fabric):
        wait_for_bypasses(fabric)
        _, old, _ = route(fabric, "node2", "node1")
        fabric.run("node1", "ibportstate", lid(fabric, old), 2, "disable")
        wait_for_state(fabric, f"{old}:2", "Down")
        stopped_at = relayed(old)
        fabric.wait_for_traffic("node1", 10_000)
        wait_for_bypasses(fabric)
        _, new, _ = route(fabric, "node2", "node1")
        goal = relayed(new) + 10_000
        wait_for(lambda: relayed(new) > goal, "traffic on the other spine")
        assert new != old
        assert relayed(old) <= stopped_at + 1


def test_past_the_memory_cap_traffic_goes_through_the_daemon(host):
    fabric = host.up("star:4", "--lane-memory", "2MiB")
    with streaming(fabric):
        wait_for_bypasses(fabric)
        fabric.run_pair("ibv_rc_pingpong", "-c", server="node3", client="node4", packets=1000)
        assert bypass_status(fabric)["memory"] <= bypass_status(fabric)["memory_cap"] == 2 << 20


def test_idle_bypasses_give_way_at_the_cap(host):
    fabric = host.up("star:4", "--lane-memory", "2MiB")
    idler = fabric.start_pair("ib_send_bw", "-F", "--run_infinitely", "-s", 64)
    wait_for_bypasses(fabric)
    # The receiver's adapter stays open, and the sender runs out of window.
    os.kill(fabric.processes("node1")[0]["pid"], signal.SIGSTOP)
    opened = bypass_status(fabric)["lanes_opened"]
    with streaming(fabric, "node3", "node4"):
        wait_for(lambda: bypass_status(fabric)["lanes_opened"] > opened, "the new pair's bypass")
    assert all(process.is_running() for process in idler)


@pytest.mark.parametrize(
    ("options", "env", "reason"),
    [
        (("--no-cut-through",), {}, "--no-cut-through"),
        ((), {"IBEMU_NO_CUT_THROUGH": "1"}, "--no-cut-through"),
        (("--lane-memory", "0"), {}, "--lane-memory"),
        (("--capture", "all.pcapng"), {}, "capture"),
    ],
)
def test_status_says_why_the_bypass_is_off(host, options, env, reason):
    host.env |= env
    fabric = host.up("star:2", *options)
    assert not bypass_status(fabric)["enabled"]
    assert reason in bypass_status(fabric)["reason"]
    assert bypass_status(fabric)["reason"] in fabric.ibemu("status").stdout

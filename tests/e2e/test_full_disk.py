"""A full disk stops what writes to it, and nothing else."""

import contextlib
import functools
from pathlib import Path

import pytest

from harness import Fabric, wait_for


def mount(host, size):
    """A small file system at ./disk, in a namespace of its own. Returns the namespace's holder."""
    if host.run("unshare", "-Urm", "true", check=False).status != 0:
        pytest.skip("users may not have mount namespaces here")
    script = f"mkdir disk && mount -t tmpfs -o size={size},mode=700 none disk && echo ready"
    holder = host.start("unshare", "-Urm", "sh", "-c", script + " && sleep infinity")
    holder.wait_for_output("ready")
    return holder.pid


def small_disk(host):
    return Path(f"/proc/{mount(host, '1m')}/root{host.home}/disk")


@contextlib.contextmanager
def full(host, disk):
    filling = host.run("dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k", check=False)
    assert "No space left" in filling.stderr
    yield
    host.run("rm", disk / "filler")


def check_capture_and_fabric(fabric, capture):
    """tshark fails on a file that ends within a packet."""
    assert len(fabric.host.tshark(capture, "frame.number", where="infiniband.bth.destqp > 1")) > 100
    wait_for(lambda: "capture" not in str(fabric.status()["cut_through"]), "the capture's end")
    fabric.run_pair("ibv_rc_pingpong", "-n", 50, packets=50)


def test_a_fabrics_capture_stops_at_a_whole_packet(host):
    capture = small_disk(host) / "fabric.pcapng"
    fabric = host.up("star:2", "--capture", capture)

    _, client = fabric.run_pair("ibv_rc_pingpong", "-n", 200, packets=800)

    assert "the capture has stopped: No space left on device" in client.stderr
    check_capture_and_fabric(fabric, capture)


@pytest.mark.parametrize("cause", ["No space left on device", "File too large"])
def test_a_live_capture_stops_at_a_whole_packet(host, fabric, cause):
    capture = small_disk(host) / "live.pcapng"
    limit = ["prlimit", "--fsize=999999"] if "large" in cause else []
    reader = host.start(*limit, "ibemu", "capture", capture)
    reader.wait_for_output("capturing")

    fabric.run_pair("ibv_rc_pingpong", "-n", 200, packets=800)

    result = reader.wait(check=False)
    assert result.status == 1
    assert f"cannot write {capture}: {cause}" in result.stderr
    check_capture_and_fabric(fabric, capture)


def test_a_fabric_outlasts_a_full_disk_under_its_own_directory(host):
    inside = ("nsenter", "-t", mount(host, "8m"), "-U", "-m", "-w", "--preserve-credentials")
    host.start = functools.partial(host.start, *inside)
    disk = host.home / "disk"
    fabric = Fabric(host, str(disk / "fabric"))
    daemon = host.start("ibemu", "run", "--fabric", fabric.name, "sh", "-c", "echo up; sleep inf")
    daemon.wait_for_output("up")
    for node in ("node1", "node2", "node3"):
        fabric.run(node, "ibstat")

    def state():
        return fabric.run("node3", "cat", "/sys/class/infiniband/ibemu0/ports/1/state").stdout

    with full(host, disk):
        fabric.run_pair("ibv_rc_pingpong", "-n", 50, packets=50)
        assert "No space left" in fabric.run("node4", "ibv_devinfo", check=False).stderr
        fabric.add_fault("verb-error", "node1", "--verb", "ibv_alloc_pd", "--nth", 1)
        fabric.run("node1", "ibv_rc_pingpong", check=False)
        fabric.add_fault("link-down", "node3:1")
        for warning in ("sysfs files are out of date", "cannot keep the failures"):
            wait_for(lambda text=warning: text in str(fabric.status()["warnings"]), warning)
        assert "ibv_alloc_pd failed" in fabric.ibemu("why").stdout
        assert state() == "4: ACTIVE\n"

    wait_for(lambda: state() == "1: DOWN\n", "sysfs to catch up")
    assert "PORT_ACTIVE" in fabric.run("node4", "ibv_devinfo").stdout

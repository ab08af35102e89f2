"""What stock tools read from /sys/class/infiniband and /dev/infiniband."""

import re

TWO_ADAPTERS = """
version: 1
switches: [sw1]
nodes: [{name: node1, adapters: 2}]
cables:
  - [node1:1, sw1:1]
  - {ends: [node1/ibemu1:1, sw1:2], speed: SDR, width: 1x}
"""


def test_ibstat_agrees_with_the_fabric(fabric):
    node = fabric.status()["nodes"][1]["adapters"][0]
    output = fabric.run("node2", "ibstat").stdout
    for line in ("State: Active", f"Base lid: {node['ports'][0]['lid']}", "Rate: 100"):
        assert f"\t{line}\n" in output
    assert f"Node GUID: {node['guid']}" in output


def test_ibstatus_lists_each_adapter_with_its_rate(host):
    fabric = host.up(host.write("two.yaml", TWO_ADAPTERS))
    output = fabric.run("node1", "ibstatus").stdout
    assert re.findall(r"device '(\w+)'", output) == ["ibemu0", "ibemu1"]
    assert re.findall(r"rate:\s+(.*)", output) == ["100 Gb/sec (4X EDR)", "2.5 Gb/sec (1X SDR)"]


def test_shell_tools_walk_the_tree(fabric):
    script = """
        set -e
        ls /sys/class/infiniband
        ls -l /dev/infiniband/uverbs0 | cut -c1
        echo /sys/class/infiniband/*/ports/*
        find /sys/class/infiniband/ -name sm_lid
        realpath /sys//class/./infiniband/ibemu0/ports/..
        cd /sys/class/infiniband_verbs && cat uverbs0/ibdev
    """
    expected = [
        "ibemu0",
        "c",
        "/sys/class/infiniband/ibemu0/ports/1",
        "/sys/class/infiniband/ibemu0/ports/1/sm_lid",
        "/sys/class/infiniband/ibemu0",
        "ibemu0",
    ]
    for shell in ("dash", "bash"):
        result = fabric.run("node1", shell, "-c", script)
        assert (result.stdout.split(), result.stderr) == (expected, "")


def test_a_port_change_reaches_sysfs_and_asyncwatch(fabric):
    watcher = fabric.start("node1", "ibv_asyncwatch")
    watcher.wait_for_output("async event FD")
    leaf = fabric.ports()["leaf1:1"]["lid"]
    for action, event, state in [("disable", "ERR", "1: DOWN"), ("enable", "ACTIVE", "4: ACTIVE")]:
        fabric.run("node2", "ibportstate", leaf, 1, action)
        watcher.wait_for_output(f"IBV_EVENT_PORT_{event}")
        assert state in fabric.run("node1", "ibstatus").stdout


def test_status_shows_each_cabled_port(host, fabric):
    rows = [line.split() for line in host.run("ibemu", "status").stdout.splitlines()]
    assert ["node2:1", "leaf2:1", "Active"] in [row[:3] for row in rows]
    assert sum("Active" in row for row in rows) == 12

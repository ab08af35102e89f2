"""The built-in subnet manager under real traffic, and real clusters' topologies."""

import re

import pytest

from harness import SAMPLES, wait_for
from subnet import lid, query, route, streaming, wait_for_state

PARTITIONED = """
    version: 1
    base: star:4
    partitions: [{pkey: 0x10, full: [node3], limited: [node1, node2]}]
"""
SEND_IN_PARTITION = ("ib_send_lat", "-F", "-n", 10, "--pkey_index", 1)


def test_disabling_a_spine_link_reroutes_a_transfer(fabric):
    with streaming(fabric):
        for _ in range(2):
            spine = route(fabric, "node2", "node1")[1]
            uplink = ("-D", "0,1", 1 + int(spine[-1]))
            fabric.run("node2", "ibportstate", *uplink, "disable")
            with fabric.carrying("node2", "node1", 1000):
                fabric.wait_for_traffic("node1", 10_000)
            assert route(fabric, "node2", "node1")[1] != spine

            fabric.run("node2", "ibportstate", *uplink, "enable")
            wait_for_state(fabric, f"{spine}:2", "Active")


def test_limited_members_of_a_partition_reach_only_full_ones(host):
    fabric = host.up(host.write("fabric.yaml", PARTITIONED))
    fabric.run_pair(*SEND_IN_PARTITION, server="node3", client="node2")

    def sent():
        return fabric.ports()["node2:1"]["counters"]["xmit_data_packets"]

    before = sent()
    _, client = fabric.start_pair(*SEND_IN_PARTITION, server="node1", client="node2")
    assert "Failed status 12" in client.wait(check=False).stderr
    # The first try and seven more, and any that was not counted because the machine was busy.
    tries = sent() - before
    assert tries >= 8
    counter = ("smpquery", "portinfo", lid(fabric, "node1"))
    wait_for(lambda: query(fabric, *counter)["PkeyViolations"] == str(tries), "the violations")
    assert f"bad_pkey_cntr:\t\t{tries:#x}" in fabric.run("node1", "ibv_devinfo", "-v").stdout


def test_limited_members_of_the_default_partition_get_retry_errors(host):
    topology = "{version: 1, base: 'star:2', partitions: [{pkey: 0x7fff, limited: all}]}"
    fabric = host.up(host.write("fabric.yaml", topology))
    _, client = fabric.start_pair("ibv_rc_pingpong")
    assert "retry counter exceeded (12)" in client.wait(check=False).stderr


def test_multicast_by_the_administrators_tree(fabric):
    # Not ib_send_lat: newer releases free the device's name before they leave the group by it.
    fabric.run_pair("ib_send_bw", "-F", "-n", 100, "-c", "UD", "-g", packets=100)
    counters = query(fabric, "perfquery", "-x", lid(fabric, "leaf1"), 1)
    assert int(counters["PortMulticastXmitPkts"]) >= 100


def test_credit_loop_is_reported(host):
    result = host.run("ibemu", "run", "--topology", "ring:5", "--", "true")
    assert re.search(r"credit loop.*: (sw\d:\d -> ){5}sw\d:\d", result.stderr)


def test_paced_cables_carry_a_transfer_and_push_back(host):
    topology = """
        version: 1
        switches: [sw1]
        nodes: [node1, node2]
        cables: [{ends: [node1:1, sw1:1], speed: SDR, width: 1x}, [node2:1, sw1:2]]
        pacing: {time-scale: 10}
    """
    fabric = host.up(host.write("fabric.yaml", topology))
    fabric.run_pair("ib_write_bw", "-F", "-n", 100, "-u", 18, packets=1600)
    assert int(query(fabric, "perfquery", "-x", node="node2")["PortXmitPkts"]) >= 1600
    assert int(query(fabric, "perfquery", node="node2")["PortXmitWait"]) > 0


def test_port_and_lid_events(fabric):
    watcher = fabric.start("node2", "ibv_asyncwatch")
    watcher.wait_for_output("async event FD")
    port = (lid(fabric, "leaf2"), 1)
    fabric.run("node1", "ibportstate", *port, "disable")
    watcher.wait_for_output("IBV_EVENT_PORT_ERR")
    fabric.run("node1", "ibportstate", *port, "enable")
    watcher.wait_for_output("IBV_EVENT_PORT_ACTIVE")
    watcher.wait_for_output("IBV_EVENT_CLIENT_REREGISTER")

    assert "IBV_EVENT_LID_CHANGE" not in watcher.stdout
    fabric.run("node2", "ibportstate", "-D", 0, 1, "lid", 77)
    watcher.wait_for_output("IBV_EVENT_LID_CHANGE")


def wiring(text):
    """The devices and the cables of a dump or a net file, by their ids."""
    devices, cables = {}, set()
    for line in text.splitlines():
        if header := re.match(r'(Switch|Ca|Hca|Rt)\s+(\d+)\s+"([^"]*)"(?:\s*#\s*"(.*?)")?', line):
            kind, ports, device, description = header.groups()
            devices[device] = (kind.replace("Hca", "Ca"), int(ports), description or device)
        elif cable := re.match(r'\[(\d+)\][^"]*"([^"]*)"\s*\[(\d+)\]', line):
            cables.add(frozenset({(device, int(cable[1])), (cable[2], int(cable[3]))}))
    return devices, cables


def by_description(devices, cables):
    return (
        sorted(devices.values()),
        {frozenset((devices[device][2], port) for device, port in cable) for cable in cables},
    )


def round_trip(host, text):
    path = host.write("cluster", text)
    return host.run("ibemu", "run", "--topology", path, "--", "ibnetdiscover").stdout


@pytest.mark.parametrize("sample", sorted(s for s in SAMPLES if s.suffix == ".topo"), ids=str)
def test_dump_of_a_cluster_comes_back(host, sample):
    devices, cables = wiring(sample.read_text())
    assert cables
    assert wiring(round_trip(host, sample.read_text())) == (devices, cables)


@pytest.mark.parametrize("sample", sorted(s for s in SAMPLES if s.suffix == ".net"), ids=str)
def test_net_file_comes_back(host, sample):
    expected = by_description(*wiring(sample.read_text()))
    assert by_description(*wiring(round_trip(host, sample.read_text()))) == expected


def test_our_own_dump_comes_back_with_its_rates(host):
    topology = """
        version: 1
        switches: [sw1, sw2]
        nodes: [{name: node1, ports: 2}, node2]
        cables:
          - {ends: [node1:1, sw1:1], speed: DDR, width: 12x}
          - {ends: [node1:2, sw2:1], speed: HDR, width: 2x}
          - {ends: [node2:1, sw2:2], speed: NDR}
          - {ends: [sw1:7, sw2:7], speed: FDR}
    """
    first = round_trip(host, topology)
    second = round_trip(host, first)
    assert wiring(second) == wiring(first)
    rates = sorted(re.findall(r"\d+x\wDR", second))
    assert rates == sorted(["12xDDR", "2xHDR", "4xNDR", "4xFDR"] * 2)

"""What stock Wireshark makes of a capture of stock programs."""

import re

import pytest

CAPTURE = "fabric.pcapng"
OUTBOUND = "frame.packet_flags_direction == 2"
INBOUND = "frame.packet_flags_direction == 1"
NODE2_DATA = 'frame.interface_name == "node2:1 - leaf2:1" && infiniband.bth.destqp > 1'

SEND_FIRST, SEND_MIDDLE, SEND_LAST = 0, 1, 2
WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST = 6, 7, 8
READ_REQUEST, READ_FIRST, READ_MIDDLE, READ_LAST = 12, 13, 14, 15
ACKNOWLEDGE, ATOMIC_ACKNOWLEDGE, COMPARE_SWAP, FETCH_ADD = 17, 18, 19, 20
UD_SEND_ONLY = 100


@pytest.fixture
def fabric(host):
    return host.up("fat-tree:2,2,1", "--capture", CAPTURE)


def packets(host, direction):
    """Opcodes and PSNs on the client's cable. A retry, after a stall of the machine, shows once."""
    fields = ("infiniband.bth.opcode", "infiniband.bth.psn")
    rows = host.tshark(CAPTURE, *fields, where=f"{NODE2_DATA} && {direction}")
    return list(dict.fromkeys((int(opcode), int(psn)) for opcode, psn in rows))


def first_psn(client):
    return int(re.search(r"local address.*PSN (0x[0-9a-f]+|0+)", client.stdout)[1], 16)


def numbered(opcodes, first, step=1):
    return [(opcode, (first + step * i) % 2**24) for i, opcode in enumerate(opcodes)]


def test_starts_with_the_first_smp_and_names_each_cable(host):
    host.run("ibemu", "run", "--topology", "fat-tree:2,2,1", "--capture", CAPTURE, "--", "true")
    fields = ("frame.interface_name", "_ws.col.Info")
    smps = host.tshark(CAPTURE, *fields, where="infiniband.mad")
    assert "SubnGet(NodeInfo)" in smps[0][1]
    assert {name for name, _ in smps} == {
        "node1:1 - leaf1:1",
        "node2:1 - leaf2:1",
        "leaf1:2 - spine1:1",
        "leaf1:3 - spine2:1",
        "leaf2:2 - spine1:2",
        "leaf2:3 - spine2:2",
    }
    assert host.tshark(CAPTURE, "frame.number", where="_ws.malformed") == []


def test_rc_send(host, fabric):
    _, client = fabric.run_pair("ibv_rc_pingpong", "-n", 5, "-s", 3000, "-m", 1024)
    sends = [packet for packet in packets(host, OUTBOUND) if packet[0] != ACKNOWLEDGE]
    assert sends == numbered([SEND_FIRST, SEND_MIDDLE, SEND_LAST] * 5, first_psn(client))
    assert (ACKNOWLEDGE, sends[-1][1]) in packets(host, INBOUND)
    assert host.tshark(CAPTURE, "frame.number", where="infiniband_link") != []


def test_ud_send(host, fabric):
    _, client = fabric.run_pair("ibv_ud_pingpong", "-n", 5)
    assert packets(host, OUTBOUND) == numbered([UD_SEND_ONLY] * 5, first_psn(client))


def test_rdma_write(host, fabric):
    _, client = fabric.run_pair("ib_write_bw", "-F", "-n", 5, "-s", 3000, "-m", 1024)
    writes = numbered([WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST] * 5, first_psn(client))
    assert packets(host, OUTBOUND) == writes
    assert (ACKNOWLEDGE, writes[-1][1]) in packets(host, INBOUND)


def test_rdma_read(host, fabric):
    _, client = fabric.run_pair("ib_read_lat", "-F", "-n", 5, "-s", 3000, "-m", 1024)
    first = first_psn(client)
    assert packets(host, OUTBOUND) == numbered([READ_REQUEST] * 5, first, step=3)
    assert packets(host, INBOUND) == numbered([READ_FIRST, READ_MIDDLE, READ_LAST] * 5, first)


@pytest.mark.parametrize(
    ("name", "opcode"), [("FETCH_AND_ADD", FETCH_ADD), ("CMP_AND_SWAP", COMPARE_SWAP)]
)
def test_atomic(host, fabric, name, opcode):
    _, client = fabric.run_pair("ib_atomic_lat", "-F", "-n", 5, "-A", name)
    first = first_psn(client)
    assert packets(host, OUTBOUND) == numbered([opcode] * 5, first)
    assert packets(host, INBOUND) == numbered([ATOMIC_ACKNOWLEDGE] * 5, first)


def test_loopback_has_an_interface_of_its_own(host, fabric):
    for end in fabric.start_pair("ibv_ud_pingpong", "-n", 5, client="node1"):
        end.wait()
    rows = host.tshark(CAPTURE, "frame.interface_name", where="infiniband.bth.destqp > 1")
    assert rows == [["node1:1 loopback"]] * 10

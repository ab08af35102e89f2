"""Wireshark decodes each RC and UD operation. No stock program sends them all, so a test does."""

import shutil
from pathlib import Path

from harness import BUILD

FIRST_PSN = 100
ACKNOWLEDGE, ATOMIC_ACKNOWLEDGE, READ_REQUEST = 17, 18, 12

# For each: a short message, then one of three packets.
SEND = [4, 0, 1, 2]
SEND_WITH_IMMEDIATE = [5, 0, 1, 3]
WRITE = [10, 6, 7, 8]
WRITE_WITH_IMMEDIATE = [11, 6, 7, 9]
READ_RESPONSES = [16, 13, 14, 15]


def numbered(opcodes, first):
    return [(opcode, FIRST_PSN + first + i) for i, opcode in enumerate(opcodes)]


def test_opcodes_psns_and_extension_headers(host):
    program = shutil.copy(BUILD / "tests/verbs_test", host.home)
    topology = shutil.copy(Path(__file__).parents[1] / "verbs/fabric.yaml", host.home)
    options = ("--topology", topology, "--capture", "all.pcapng")
    host.run("ibemu", "run", *options, "--", program, "--gtest_filter=*.EveryOneOfRcAndUd")

    def decode(*fields, where="infiniband.bth.destqp > 1"):
        between_switches = 'frame.interface_name == "left:8 - right:8"'
        return host.tshark("all.pcapng", *fields, where=f"{between_switches} && {where}")

    rows = decode("frame.packet_flags_direction", "infiniband.bth.opcode", "infiniband.bth.psn")
    requests = [(int(opcode), int(psn)) for way, opcode, psn in rows if int(way, 16) == 2]
    responses = [(int(opcode), int(psn)) for way, opcode, psn in rows if int(way, 16) == 1]
    assert requests == [
        *numbered(SEND + SEND_WITH_IMMEDIATE + WRITE + WRITE_WITH_IMMEDIATE, 0),
        *numbered([READ_REQUEST, READ_REQUEST], 16),
        *numbered([19, 20], 20),
        *numbered([100, 101], 0),
    ]
    assert responses == [
        *((ACKNOWLEDGE, FIRST_PSN + last) for last in (0, 3, 4, 7, 8, 11, 12, 15)),
        *numbered([*READ_RESPONSES, ATOMIC_ACKNOWLEDGE, ATOMIC_ACKNOWLEDGE], 16),
    ]
    assert decode("infiniband.reth.dmalen", where="infiniband.reth") == [["16"], ["2049"]] * 3
    original = "infiniband.atomicacketh.origremdt"
    assert decode(original, where=original) == [["0"], ["1"]]
    assert decode("frame.number", where="_ws.malformed") == []

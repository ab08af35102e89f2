"""`ibemu capture`, on a fabric that is running."""

import os
import signal

import pytest

from harness import wait_for


def start_capture(fabric, *words):
    capture = fabric.host.start("ibemu", "capture", *words)
    capture.wait_for_output("capturing")
    return capture


def test_chosen_ports_with_the_reasons_of_drops(fabric):
    everything = start_capture(fabric, "all.pcapng")
    one_port = start_capture(fabric, "one.pcapng", "node1:1")
    fabric.add_fault("drop", "node2:1", "--nth", 2, "--opcode", "send", "--name", "mine")
    fabric.run_pair("ibv_rc_pingpong", "-n", 5)

    os.kill(one_port.pid, signal.SIGINT)
    one_port.wait()
    fabric.down()
    everything.wait()

    names = {name for (name,) in fabric.host.tshark("one.pcapng", "frame.interface_name")}
    assert names == {"node1:1 - leaf1:1", "node1:1 dropped"}
    dropped = fabric.host.tshark(
        "all.pcapng", "frame.interface_name", "frame.comment", where="frame.comment"
    )
    assert dropped[0] == [
        "node2:1 dropped",
        "injected: dropped at node2:1 because the port loses packets (fault 'mine')",
    ]
    assert [
        "node1:1 dropped",
        "out_of_sequence: dropped at node1:1 because an earlier packet is missing",
    ] in dropped
    assert fabric.host.tshark("all.pcapng", "frame.number", where="_ws.malformed") == []


@pytest.mark.unsanitized("a live tshark hangs with the runtime preloaded")
def test_feeds_wireshark_live(fabric):
    script = "ibemu capture - node2 | tshark -l -i - -T fields -e infiniband.bth.opcode"
    wireshark = fabric.host.start("sh", "-c", script)
    wireshark.wait_for_output("capturing")

    fabric.run_pair("ibv_ud_pingpong", "-s", 64, "-n", 3)

    wireshark.wait_until(lambda: wireshark.stdout.split().count("100") == 6, "six UD SENDs")


def test_a_reader_that_stands_still_misses_packets_and_stops_nobody(fabric):
    capture = start_capture(fabric, "late.pcapng", "node1")
    os.kill(capture.pid, signal.SIGSTOP)

    fabric.run_pair("ib_write_bw", "-F", "-n", 1000, packets=16_000)

    assert "a capture has missed packets" in fabric.status()["warnings"][0]
    os.kill(capture.pid, signal.SIGCONT)
    wait_for(lambda: (fabric.host.home / "late.pcapng").stat().st_size >= 32 << 20, "the backlog")
    fabric.run("node1", "sminfo")
    os.kill(capture.pid, signal.SIGTERM)
    capture.wait()
    ((missed,),) = fabric.host.tshark("late.pcapng", "frame.drop_count", where="frame.drop_count")
    assert int(missed) > 1000


def test_a_wrong_port_leaves_the_file_alone(fabric):
    earlier = fabric.host.write("old.pcapng", "precious")
    result = fabric.ibemu("capture", earlier, "leaf1:9", check=False)
    assert (result.status, earlier.read_text()) == (1, "precious")
    assert "use leaf1:1, leaf1:2 or leaf1:3" in result.stderr

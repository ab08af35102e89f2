"""A reader that keeps taking bytes slows the fabric, and misses nothing."""

import os
import signal

import pytest

from harness import wait_for

WRITES, PACKETS_PER_WRITE = 400, 16  # On two cables, that is more than a backlog can hold.
WRITER = ("ib_write_bw", "-F", "-n", WRITES, "-u", 0)
# It takes too little to make room in a pipe, until the file "hurry" appears.
READER = """
import os, sys, time
with open(sys.argv[1], "rb", buffering=0) as pipe, open("read.pcapng", "wb", buffering=0) as copy:
    while not os.path.exists("hurry"):
        copy.write(pipe.read(8))
        time.sleep(0.02)
    while data := pipe.read(65536):
        copy.write(data)
"""


def start_reader(host):
    host.run("mkfifo", "pipe")
    return host.start("python3", "-c", READER, "pipe")


def start_capture(host):
    capture = host.start("ibemu", "capture", "pipe")
    capture.wait_for_output("capturing")
    return capture


def let_the_reader_dawdle(fabric, reads):
    """All the while, the daemon answers."""
    copy = fabric.host.home / "read.pcapng"
    goal = copy.stat().st_size + 8 * reads
    wait_for(lambda: fabric.status() and copy.stat().st_size >= goal, "the reader")


def data_packets(fabric):
    return sum(port["counters"]["xmit_data_packets"] for port in fabric.ports().values())


def hurry_and_count(host, reader):
    """Returns how many packets of programs the reader has got."""
    host.write("hurry", "")
    reader.wait()
    rows = host.tshark("read.pcapng", "frame.drop_count", "infiniband.bth.destqp")
    assert not any(missed for missed, _ in rows)
    return sum(qp != "" and int(qp, 16) > 1 for _, qp in rows)


@pytest.mark.parametrize("way", ["command", "option"])
def test_the_fabric_waits_and_its_daemon_still_answers(host, way):
    reader = start_reader(host)
    fabric = host.up("star:2", *(("--capture", "pipe") if way == "option" else ()))
    if way == "command":
        start_capture(host)
    ends = fabric.start_pair(*WRITER)
    wait_for(lambda: data_packets(fabric), "traffic")

    let_the_reader_dawdle(fabric, reads=200 if way == "command" else 25)

    assert ends[1].is_running()
    host.write("hurry", "")
    for end in ends:
        end.wait()
    sent = data_packets(fabric)
    assert fabric.status()["warnings"] == []
    fabric.down()
    assert hurry_and_count(host, reader) == sent > 2 * WRITES * PACKETS_PER_WRITE


@pytest.mark.parametrize("end", ["interrupt", "down"])
def test_the_reader_gets_the_rest_after_the_end(host, end):
    reader = start_reader(host)
    fabric = host.up("star:2")
    capture = start_capture(host)
    # The fabric does not wait for a stopped reader, so this leaves a backlog.
    os.kill(reader.pid, signal.SIGSTOP)
    fabric.run_pair("ib_write_bw", "-F", "-n", 20, "-u", 0, packets=20 * PACKETS_PER_WRITE)
    sent = data_packets(fabric)
    os.kill(reader.pid, signal.SIGCONT)

    if end == "interrupt":
        os.kill(capture.pid, signal.SIGINT)
    fabric.down()

    assert capture.is_running()
    assert hurry_and_count(host, reader) == sent
    capture.wait()


def test_a_reader_that_stands_still_does_not_keep_the_fabric_from_ending(host):
    reader = start_reader(host)
    fabric = host.up("star:2", "--capture", "pipe")
    os.kill(reader.pid, signal.SIGSTOP)
    fabric.run_pair("ib_write_bw", "-F", "-n", 20, "-u", 0, packets=20 * PACKETS_PER_WRITE)

    fabric.down()

    os.kill(reader.pid, signal.SIGCONT)
    assert "cut short" in (host.runtime / "default" / "ibemu.log").read_text()

"""What counts as a byte that has crossed the fabric, and `run --expect-traffic`."""

import contextlib
import json

import pytest

from control import Client
from harness import LOOPBACK, free_port, is_listening
from messages import messages_of
from sites import join_two_sites

ITERATIONS = 300
SIZE = 5001  # Two packets, the second with padding.


def run_client(fabric, program, *options, node="node2"):
    """Runs a perftest program against a server on node1, with the options for the client's run."""
    port = free_port()
    command = (*program, "-F", "-n", ITERATIONS, "-p", port)
    server = fabric.start("node1", *command)
    server.wait_until(lambda: is_listening(port), "it listened")
    result = fabric.run(node, "ibemu", "run", *options, *command, LOOPBACK, check=False)
    server.wait()
    return result


@pytest.mark.parametrize("options", [(), ("--no-cut-through",)])
@pytest.mark.parametrize(
    ("program", "size"),
    [
        (("ib_write_bw", "-s", SIZE), SIZE),
        (("ib_read_bw", "-s", SIZE), SIZE),
        (("ib_send_bw", "-s", SIZE), SIZE),
        (("ib_atomic_bw",), 8),
    ],
)
def test_the_payload_counts_once_whatever_its_way(host, options, program, size):
    fabric = host.up("fat-tree:2,2,1", *options)
    result = run_client(fabric, program, "--report", "r.json", "--expect-traffic")
    assert result.status == 0
    assert messages_of(result) == [f"{ITERATIONS * size} bytes crossed the fabric"]
    assert json.loads((host.home / "r.json").read_text())["payload_bytes"] == ITERATIONS * size


def test_packets_that_come_again_do_not_count(fabric):
    faults = [
        fabric.add_fault("duplicate", "node2:1", "--rate", "10%"),
        fabric.add_fault("drop", "node2:1", "--nth", 50),
    ]
    result = run_client(fabric, ("ib_write_bw", "-s", SIZE), "--expect-traffic")
    assert messages_of(result) == [f"{ITERATIONS * SIZE} bytes crossed the fabric"]
    assert all(fabric.fired(fault) > 0 for fault in faults)


@pytest.mark.parametrize(("missing", "status"), [(0, 0), (1, 1)])
def test_the_size_is_the_least_that_passes(fabric, missing, status):
    sent = ITERATIONS * SIZE
    for _ in range(2):  # What crossed before the run does not count.
        option = f"--expect-traffic={sent + missing}"
        result = run_client(fabric, ("ib_write_bw", "-s", SIZE), option)
        assert result.status == status
        assert messages_of(result)[0].startswith(f"{sent} bytes crossed the fabric")


def test_a_run_counts_what_arrives_at_another_site(host):
    sites = join_two_sites(host, "udp")
    result = run_client(sites, ("ib_write_bw", "-s", SIZE), "--expect-traffic")
    assert messages_of(result) == [f"{ITERATIONS * SIZE} bytes crossed the fabric"]


def test_a_multicast_datagram_counts_for_each_qp_that_takes_it(host):
    fabric = host.up("fat-tree:3,2,1")
    mckey = ("stdbuf", "-oL", "mckey", "-m", "239.1.2.3", "-C", 10, "-S", 100)
    receivers = [fabric.start(node, *mckey) for node in ("node2", "node3")]
    for receiver in receivers:
        receiver.wait_for_output("joined dgid")
    fabric.run("node1", *mckey, "-s")
    for receiver in receivers:
        receiver.wait()
    with contextlib.closing(Client(fabric.socket_path)) as client:
        assert client.call("traffic")["payload_bytes"] == 2 * 10 * 100


def test_loopback_does_not_count(fabric):
    result = run_client(fabric, ("ib_write_bw",), "--expect-traffic=1", node="node1")
    assert result.status == 1
    assert messages_of(result)[0].startswith("0 bytes crossed the fabric, of at least 1 expected")


@pytest.mark.parametrize("option", ["=", "=lots", "=-1", "=1.5M", "=" + "9" * 20, " 1MiB"])
def test_a_bad_size_is_refused_before_the_command_runs(host, option):
    words = f"--expect-traffic{option}".split()
    result = host.run("ibemu", "run", *words, "--", "echo", "ran", check=False)
    assert (result.status, result.stdout) == (2, "")
    assert "64MiB" in result.stderr

"""rdma-core's own example programs, between nodes that are three switches apart."""

import re

import pytest

from harness import LOOPBACK, Fabric, free_port, is_listening

ITERATIONS = 200


def test_devinfo_describes_the_adapter(fabric):
    adapter = fabric.status()["nodes"][1]["adapters"][0]
    result = fabric.run("node2", "ibv_devinfo", "-v")
    fields = dict(re.findall(r"^\s*(\w+):\s+(\S.*)$", result.stdout, re.MULTILINE))
    assert fields["hca_id"] == "ibemu0"
    assert int(fields["node_guid"].replace(":", ""), 16) == int(adapter["guid"], 16)
    assert fields["state"] == "PORT_ACTIVE (4)"
    assert int(fields["port_lid"]) == adapter["ports"][0]["lid"]
    assert fields["link_layer"] == "InfiniBand"
    assert re.search(r"GID\[  0\]:\s+fe80:", result.stdout)
    assert result.stderr == ""


@pytest.mark.parametrize(
    "command",
    [
        "ibv_rc_pingpong",
        "ibv_rc_pingpong -e",
        "ibv_rc_pingpong -c",
        "ibv_rc_pingpong -c -s 100000 -m 256",
        "ibv_rc_pingpong -g 0",
        "ibv_rc_pingpong -l 5",
        "ibv_rc_pingpong -c -N",
        "ibv_rc_pingpong -c -o",
        "ibv_rc_pingpong -t",
        "ibv_rc_pingpong -j",
        "ibv_ud_pingpong",
        "ibv_ud_pingpong -e",
        "ibv_uc_pingpong -c",
        "ibv_srq_pingpong -c",
        "ibv_srq_pingpong -e",
    ],
)
def test_pingpong(fabric, command):
    for result in fabric.run_pair(*command.split(), "-n", ITERATIONS, packets=ITERATIONS):
        assert f"{ITERATIONS} iters in" in result.stdout
        assert "invalid data" not in result.stdout
        assert result.stderr == ""


def test_xrc_pingpong(fabric):
    for result in fabric.run_pair("ibv_xsrq_pingpong", "-n", ITERATIONS, packets=ITERATIONS):
        assert "success" in result.stdout


def test_two_processes_on_one_node_talk_through_loopback(fabric):
    for end in fabric.start_pair("ibv_rc_pingpong", "-c", "-n", ITERATIONS, client="node1"):
        assert "invalid data" not in end.wait().stdout
    counters = fabric.ports()["node1:1"]["counters"]
    assert counters["loopback_packets"] >= 2 * ITERATIONS
    assert counters["xmit_data_packets"] == 0


def test_two_bare_runs_find_each_other(host):
    # The client lingers, so that the fabric is still there to show its counters.
    port = free_port()
    server = host.start("ibemu", "run", "--", "ibv_rc_pingpong", "-p", port)
    server.wait_until(lambda: is_listening(port), "it listened")
    script = f"ibv_rc_pingpong -p {port} {LOOPBACK} && until [ -e seen ]; do sleep 0.05; done"
    with Fabric(host).carrying("node2", "node1", packets=1000):
        client = host.start("ibemu", "run", "--node", "node2", "--", "sh", "-c", script)
        assert "1000 iters in" in server.wait().stdout
    host.write("seen", "")
    assert "1000 iters in" in client.wait().stdout


def test_two_bare_runs_need_not_name_nodes(host):
    port = free_port()
    server = host.start("ibemu", "run", "--", "ibv_rc_pingpong", "-p", port)
    server.wait_until(lambda: is_listening(port), "it listened")
    client = host.run("ibemu", "run", "--", "ibv_rc_pingpong", "-p", port, LOOPBACK)
    assert "1000 iters in" in client.stdout
    assert "1000 iters in" in server.wait().stdout

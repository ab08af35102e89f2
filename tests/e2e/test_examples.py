"""The verbs programs, the ready topologies and the labs' tools do what their comments say."""

import re

import pytest

from example_tree import build_examples, copy_examples
from harness import EXAMPLES, LOOPBACK, log_in
from rdma_cm import start_server
from subnet import route

TOPOLOGIES = sorted(path.name for path in EXAMPLES.glob("topologies/*.yaml"))


@pytest.fixture(scope="module")
def built_examples(installation):
    with log_in(installation) as host:
        yield build_examples(host)


@pytest.fixture
def host(host, built_examples):
    host.env["PATH"] += f":{copy_examples(host, built_examples) / 'bin'}"
    return host


def ready(host, name):
    return host.up(f"examples/topologies/{name}")


def sent(fabric, port, counter="xmit_data_packets"):
    return fabric.ports()[port]["counters"][counter]


@pytest.mark.parametrize("lossy", [False, True])
@pytest.mark.parametrize(
    ("program", "server_says", "client_says"),
    [
        ("rc_send", "received 20 bytes: Greetings from LID 6\n", "sent 20 bytes\n"),
        ("rdma_write", "found 10000 of the client's bytes in my buffer\n", "wrote 10000 bytes\n"),
        ("rdma_read", "", "read: This lay in the memory of LID 2\n"),
    ],
    ids=["send", "write", "read"],
)
def test_verbs_program_works_and_misuses_nothing(fabric, program, server_says, client_says, lossy):
    fabric.host.env["IBEMU_CHECK"] = "1"
    # The server must still be there to answer again.
    fault = fabric.add_fault("drop", "node1:1", "--nth", 1) if lossy else None
    server, client = fabric.run_pair(program)
    assert (server.stdout, client.stdout) == (server_says, client_says)
    assert not fabric.why()["failures"]
    assert not lossy or fabric.fired(fault) == 1


def test_cm_echo_works_and_misuses_nothing(fabric):
    fabric.host.env["IBEMU_CHECK"] = "1"
    server = start_server(fabric, "cm_echo")
    with fabric.carrying("node2", "node1"):
        client = fabric.run("node2", "cm_echo", LOOPBACK)
    assert client.stdout == server.wait().stdout == "received: Is anybody there?\n"
    assert not fabric.why()["failures"]


def test_cm_echo_says_that_nobody_listens(fabric):
    result = fabric.run("node2", "cm_echo", LOOPBACK, check=False)
    assert result.status == 1
    assert "RDMA_CM_EVENT_REJECTED with status 8" in result.stderr


@pytest.mark.parametrize("name", TOPOLOGIES)
def test_topology_comes_up_with_no_warning_and_is_listed(host, name):
    fabric = ready(host, name)
    assert {port["state"] for port in fabric.ports().values() if port["peer"]} == {"Active"}
    assert not fabric.status()["warnings"]
    assert f"(topologies/{name})" in (EXAMPLES / "README.md").read_text()


def test_back_to_back_needs_no_switch(host):
    fabric = ready(host, "back-to-back.yaml")
    fabric.run_pair("rc_send")
    assert not fabric.status()["switches"]


def test_two_tiers_has_648_nodes_on_36_port_switches(host):
    status = ready(host, "two-tiers-648.yaml").status()
    assert len(status["nodes"]) == 648
    assert [len(switch["ports"]) for switch in status["switches"]] == [36] * 54


def test_three_tiers_has_routes_of_one_three_and_five_switches(host):
    fabric = ready(host, "three-tiers.yaml")
    assert [len(route(fabric, "node1", f"node{n}")) for n in (2, 3, 16)] == [1, 3, 5]


def test_traffic_within_a_rail_stays_off_the_spine(host):
    fabric = ready(host, "rails.yaml")
    fabric.run_pair("ibv_rc_pingpong", "-n", 10, "-d", "ibemu0", client="node3")
    server, client = fabric.start_pair("ibv_rc_pingpong", "-n", 10, "-d", "ibemu1")
    client.wait(), server.wait()
    assert sent(fabric, "rail1:1") >= 10
    assert sent(fabric, "rail0:4") == sent(fabric, "rail1:4") == 0


def test_tenants_reach_the_server_and_their_own_but_not_each_other(host):
    fabric = ready(host, "tenants.yaml")
    as_tenant = ("ib_read_lat", "-F", "-n", 10, "--pkey_index", 1)
    fabric.run_pair("rc_send", server="node5", client="node3")
    fabric.run_pair(*as_tenant, server="node1", client="node2")
    for program in (["rc_send"], as_tenant):
        _, client = fabric.start_pair(*program, server="node1", client="node3")
        assert client.wait(check=False).status != 0
    assert fabric.ports()["node1:1"]["drops"]
    assert fabric.ports()["sw1:1"]["drops"]["partition_enforced"] > 0


def test_weighted_lanes_favour_sl_1(host):
    fabric = ready(host, "weighted-lanes.yaml")
    host.run("flows", "--race", "node1,node3", "node2,node3,sl=1")
    assert sent(fabric, "node2:1") > 1.7 * sent(fabric, "node1:1") > 0


def test_a_lone_flow_stalls_on_the_long_haul(host):
    fabric = ready(host, "long-haul.yaml")
    host.run("flows", "--size", "2MiB", "node1,node2")
    assert sent(fabric, "near:2", "credit_stalls") > sent(fabric, "far:1", "credit_stalls")


def test_meter_and_flows_print_what_the_counters_say(host, fabric):
    host.run("flows", "--size", "64KiB", "node1,node2")
    before = sent(fabric, "node1:1", "xmit_bytes")
    output = host.run("meter", "node1:1", "flows", "--size", "1MiB", "node1,node2").stdout
    _, flow, _, port = (line.split() for line in output.splitlines())
    assert flow[:4] == ["node1", "node2", "0", "1024"]
    size = sent(fabric, "node1:1", "xmit_bytes") - before
    assert port[:4] == ["node1:1", "leaf1:1", str(sent(fabric, "node1:1") - 16), str(size)]


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("flows node1", "is not like node1,node2"),
        ("flows node1,node9", "node9"),
        ("flows --size 100 node1,node2", "multiple of --message"),
        ("meter sw7:1 true", "no cabled port matches 'sw7:1'"),
        ("meter node1:1 no-such-program", "No such file"),
        ("pair node9 node1 rc_send", "node9"),
        ("pair node1 node9 rc_send", "node9"),
        ("env IBEMU_FABRIC=absent flows node1,node2", "is not running"),
    ],
)
def test_a_tool_explains_a_slip_and_leaves_nothing_running(host, fabric, command, complaint):
    result = host.run(*command.split(), check=False)
    assert result.status != 0
    assert complaint in result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    assert not fabric.processes("node1")


def test_links_between_pages_lead_somewhere():
    root = EXAMPLES.parent
    pages = [root / "README.md", *root.glob("docs/*.md"), *EXAMPLES.rglob("*.md")]
    for page in pages:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page} links to {target}"

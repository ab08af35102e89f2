"""Every kind of fault, as stock programs feel it."""

import json
import re
import shutil

import pytest

from harness import EXAMPLES, free_port, wait_for
from subnet import lid, query, route, streaming, wait_for_state

PINGPONG = ("ibv_rc_pingpong", "-c", "-n", 100)
RETRY_EXCEEDED = "transport retry counter exceeded (12)"


def counters(fabric, device, port=1, node="node1"):
    return query(fabric, "perfquery", lid(fabric, device), port, node=node)


def drops(fabric, port):
    return fabric.ports()[port]["drops"]


def watch_events(fabric, node):
    watcher = fabric.start(node, "ibv_asyncwatch")
    watcher.wait_for_output("async event FD")
    return watcher


def assert_intact(results):
    for result in results:
        assert "iters in" in result.stdout
        assert "invalid data" not in result.stdout


def microseconds_per_iteration(result):
    return float(re.search(r"([\d.]+) usec/iter", result.stdout)[1])


# Packets.


def test_drop(fabric):
    fault = fabric.add_fault("drop", "node2:1", "--every", 50, "--opcode", "send")
    assert_intact(fabric.run_pair(*PINGPONG, packets=400))
    assert drops(fabric, "node2:1")["injected"] == fabric.fired(fault) >= 8


def test_drop_of_everything_ends_in_status_12(fabric):
    fault = fabric.add_fault("drop", "leaf1:1")

    _, client = fabric.start_pair(*PINGPONG)

    result = client.wait(check=False)
    assert RETRY_EXCEEDED in result.stderr
    assert f"dropped at leaf1:1 because the port loses packets (fault '{fault}')" in result.stderr
    assert fabric.fired(fault) >= 8 * 4


@pytest.mark.parametrize(("crc", "port"), [("vcrc", "leaf2:1"), ("icrc", "node1:1")])
def test_corrupt(fabric, crc, port):
    fault = fabric.add_fault(
        "corrupt", "node2:1", "--every", 50, "--opcode", "send", "--caught-by", crc
    )
    assert_intact(fabric.run_pair(*PINGPONG, packets=300))
    assert drops(fabric, port)[f"bad_{crc}"] == fabric.fired(fault) >= 8
    if crc == "vcrc":
        assert int(counters(fabric, "leaf2")["PortRcvErrors"]) == fabric.fired(fault)


def test_delay(fabric):
    fault = fabric.add_fault("delay", "node2:1", "--delay", "3ms", "--jitter", "1ms")
    results = fabric.run_pair(*PINGPONG, packets=400)
    assert_intact(results)
    assert microseconds_per_iteration(results[1]) >= 2000
    assert fabric.fired(fault) >= 400
    assert "out_of_sequence" not in drops(fabric, "node1:1")


@pytest.mark.parametrize(
    ("kind", "reason"), [("duplicate", "duplicate"), ("reorder", "out_of_sequence")]
)
def test_duplicate_and_reorder(fabric, kind, reason):
    fault = fabric.add_fault(kind, "node2:1", "--rate", "10%", "--opcode", "send")
    assert_intact(fabric.run_pair(*PINGPONG, packets=400))
    assert fabric.fired(fault) > 10
    assert drops(fabric, "node1:1")[reason] > 10


def test_the_same_seed_loses_the_same_packets(host):
    def lost(name, seed):
        fabric = host.up("star:2", "--seed", seed, "--capture", f"{name}.pcapng", name=name)
        fabric.add_fault("drop", "node2:1", "--rate", "5%")
        fabric.start_pair("ib_write_bw", "-F", "-c", "UC", "-s", 64, "-n", 500)[1].wait()
        fabric.down()
        rows = host.tshark(
            f"{name}.pcapng", "infiniband.bth.psn", "frame.comment", where="infiniband.reth"
        )
        return [
            (int(psn) - int(rows[0][0])) % 2**24 for psn, comment in rows if "injected" in comment
        ]

    first = lost("a", 1)
    assert len(first) > 10
    assert lost("b", 1) == first
    assert lost("c", 2) != first


# Credit.


def test_credit_loss(fabric):
    fault = fabric.add_fault("credit-loss", "node2:1", "--rate", "50%")
    fabric.run_pair("ib_write_bw", "-F", "-n", 100, packets=1600)
    assert fabric.fired(fault) > 10
    assert int(counters(fabric, "node2")["PortXmitWait"]) > 0
    assert not any(port["drops"] for port in fabric.ports().values())


def test_short_credit_stall_only_pushes_back(fabric):
    with streaming(fabric):
        fault = fabric.add_fault("credit-stall", "leaf1:1", "--vl", 0, "--for", "30ms")
        wait_for(lambda: fabric.faults()[fault]["state"] == "ended", "the stall's end")
    assert "lifetime_expired" not in drops(fabric, "leaf1:1")


def test_credit_stall_spreads_upstream_and_ends_in_status_12(fabric):
    fault = fabric.add_fault("credit-stall", "leaf1:1", "--vl", 0)
    fabric.run_pair("ibv_rc_pingpong", "--sl", 1)

    _, client = fabric.start_pair("ib_write_bw", "-F", "-u", 16)

    stuck = wait_for(
        lambda: [s for s in fabric.why()["stuck"] if "3 more ports wait" in s["cause"]], "a jam"
    )
    assert stuck[0]["cause"].startswith("leaf1:1 has had no credit on VL0 for ")
    errors = client.wait(check=False).stderr
    assert "Failed status 12" in errors
    assert re.search(
        rf"status 12 .* leaf1:1 has had no credit on VL0 for .* \(fault '{fault}'\)", errors
    )
    assert fabric.fired(fault) > 0
    wait_for(lambda: "lifetime_expired" in drops(fabric, "leaf1:1"), "discards")

    fabric.ibemu("fault", "remove", fault)
    assert int(counters(fabric, "node2")["PortXmitWait"]) > 0
    assert int(counters(fabric, "leaf1")["PortXmitDiscards"]) > 0
    fabric.run_pair("ib_write_bw", "-F", "-n", 100, packets=1600)


# Cables and devices.


def test_outage_shorter_than_the_retry_budget_is_survived(fabric):
    events = watch_events(fabric, "node2")
    with streaming(fabric):
        fault = fabric.add_fault("link-down", "node2:1", "--for", "200ms")
        events.wait_for_output("IBV_EVENT_PORT_ACTIVE")
    assert events.stdout.index("IBV_EVENT_PORT_ERR") < events.stdout.index("IBV_EVENT_PORT_ACTIVE")
    assert fabric.fired(fault) == 1
    assert counters(fabric, "node2")["LinkDownedCounter"] == "1"


def test_longer_outage_gives_status_12_and_flushes(fabric):
    events = watch_events(fabric, "node2")
    _, client = fabric.start_pair("ib_write_bw", "-F", "--run_infinitely")
    fabric.wait_for_traffic("node1")

    fault = fabric.add_fault("link-down", "node2:1")

    assert "State: Down" in fabric.run("node2", "ibstat").stdout
    events.wait_for_output("IBV_EVENT_PORT_ERR")
    assert "Failed status 12" in client.wait(check=False).stderr
    error, flush = fabric.why()["failures"]
    assert f"between node2:1 and leaf2:1 is down (fault '{fault}')" in error["cause"]
    assert (flush["status"], flush["caused_by"]) == (5, error["id"])

    fabric.ibemu("fault", "remove", fault)
    fabric.run_pair(*PINGPONG, packets=400)


def test_cut_between_switches_is_named(host):
    fabric = host.up("fat-tree:2,1,1")
    _, client = fabric.start_pair("ib_write_bw", "-F", "--run_infinitely")
    fabric.wait_for_traffic("node1")
    fabric.add_fault("link-down", "spine1:1")
    assert re.search(
        "status 12.* between (leaf1:2 and spine1:1|spine1:1 and leaf1:2) is down",
        client.wait(check=False).stderr,
    )


def test_flap(fabric):
    events = watch_events(fabric, "node2")
    with streaming(fabric):
        fault = fabric.add_fault("flap", "node2:1", "--down", "20ms", "--up", "200ms")
        events.wait_until(lambda: events.stdout.count("IBV_EVENT_PORT_ACTIVE") >= 3, "three flaps")
        assert fabric.fired(fault) >= 3
        fabric.ibemu("fault", "clear")
    assert events.stdout.count("IBV_EVENT_PORT_ERR") >= 3


def test_degrade(fabric):
    fault = fabric.add_fault("degrade", "leaf2:1", "--width", "1x", "--speed", "QDR")
    assert "10 Gb/sec (1X QDR)" in fabric.run("node2", "ibstatus").stdout
    assert fabric.fired(fault) == 1
    fabric.run_pair(*PINGPONG, packets=400)

    fabric.ibemu("fault", "remove", fault)
    assert "100 Gb/sec (4X EDR)" in fabric.run("node2", "ibstatus").stdout


@pytest.mark.parametrize(("spine", "other"), [("spine1", "spine2"), ("spine2", "spine1")])
def test_power_off_of_a_spine_gives_no_error(fabric, spine, other):
    with streaming(fabric):
        fault = fabric.add_fault("power-off", spine)
        assert spine not in fabric.run("node1", "ibswitches").stdout
        assert other in route(fabric, "node2", "node1")[1]
    assert fabric.fired(fault) == 1

    fabric.ibemu("fault", "remove", fault)
    wait_for_state(fabric, f"{spine}:1", "Active")
    assert spine in fabric.run("node1", "ibswitches").stdout


def test_power_off_of_a_node(fabric):
    events = watch_events(fabric, "node1")
    _, client = fabric.start_pair("ib_write_bw", "-F", "--run_infinitely")
    fabric.wait_for_traffic("node1")

    fault = fabric.add_fault("power-off", "node1")

    events.wait_for_output("IBV_EVENT_DEVICE_FATAL")
    assert "IBV_EVENT_PORT_ERR" in events.stdout
    assert re.search("status 12.* node1 is powered off", client.wait(check=False).stderr)
    assert "node1 is powered off" in fabric.run("node1", "ibv_devinfo", check=False).stderr

    fabric.ibemu("fault", "remove", fault)
    fabric.run_pair(*PINGPONG, packets=400)


def test_sm_stop(fabric):
    fault = fabric.add_fault("sm-stop")
    assert fabric.run("node1", "sminfo", "-t", 50, check=False).status != 0
    fabric.run_pair(*PINGPONG, packets=400)
    fabric.ibemu("fault", "remove", fabric.add_fault("link-down", "node2:1"))
    assert "State: Initializing" in fabric.run("node2", "ibstat").stdout
    assert fabric.fired(fault) == 1

    fabric.ibemu("fault", "remove", fault)

    wait_for_state(fabric, "node2:1", "Active")
    assert "SMINFO_MASTER" in fabric.run("node1", "sminfo").stdout


# Verbs.


@pytest.mark.parametrize(
    ("verb", "nth", "complaint"),
    [
        ("ibv_open_device", 1, "Couldn't get context"),
        ("ibv_reg_mr", 1, "Couldn't register MR"),
        ("ibv_modify_qp", 2, "Failed to modify QP to RTR"),
        ("ibv_post_send", 7, "Couldn't post send"),
        ("ibv_poll_cq", 3, "poll CQ failed -5"),
    ],
)
def test_verb_error(fabric, verb, nth, complaint):
    fault = fabric.add_fault("verb-error", "node2", "--verb", verb, "--nth", nth, "--errno", "EIO")
    _, client = fabric.start_pair(*PINGPONG)
    errors = client.wait(check=False).stderr
    assert complaint in errors
    assert f"fault '{fault}' made it fail" in errors
    assert fabric.fired(fault) == 1


def test_qp_error_refuses_an_unused_number_of_a_running_process(fabric):
    fabric.start("node1", "ibv_rc_pingpong", "-p", free_port()).wait_until(
        lambda: [process["queue_pairs"] for process in fabric.processes("node1")] == [1], "its QP"
    )
    (process,) = json.loads(fabric.ibemu("status", "--qps", "--json").stdout)["processes"]
    number = process["queue_pairs"][0]["number"]
    result = fabric.ibemu("fault", "add", "qp-error", "node1", "--qp", number + 1, check=False)
    assert f"no process on node1 has QP {number + 1:#x}" in result.stderr
    fabric.add_fault("qp-error", "node1", "--qp", number)


@pytest.mark.parametrize(
    ("kind", "event"), [("qp-error", "QP_FATAL"), ("device-fatal", "DEVICE_FATAL")]
)
def test_qp_error_and_device_fatal(fabric, kind, event):
    events = watch_events(fabric, "node1")
    server, client = fabric.start_pair("ib_send_bw", "-F", "-D", 3600)
    fabric.wait_for_traffic("node1")

    fault = fabric.add_fault(kind, "node1")

    errors = server.wait(check=False).stderr
    assert "Failed status 5" in errors
    assert f"IBV_EVENT_{event}: fault '{fault}'" in errors
    assert "Failed status 12" in client.wait(check=False).stderr
    if kind == "device-fatal":
        events.wait_for_output("IBV_EVENT_DEVICE_FATAL")
    assert fabric.fired(fault) == (2 if kind == "device-fatal" else 1)
    fabric.run_pair(*PINGPONG, packets=400)


@pytest.mark.parametrize("waiting", [(), ("-e",)])
def test_completion_delay(fabric, waiting):
    fault = fabric.add_fault("completion-delay", "node2", "--delay", "2ms")
    results = fabric.run_pair(*PINGPONG, *waiting, packets=400)
    assert_intact(results)
    assert microseconds_per_iteration(results[1]) >= 2000
    assert fabric.fired(fault) == 200


def test_completion_shuffle(fabric):
    fault = fabric.add_fault("completion-shuffle", "node2")
    assert_intact(fabric.run_pair(*PINGPONG, packets=400))
    assert fabric.fired(fault) == 200


# The command and scenarios.


def test_a_wrong_fault_changes_nothing_and_says_what_is_valid(fabric):
    for words, advice in [
        (("dorp", "node1:1"), "did you mean 'drop'?"),
        (("link-down", "leaf1:9"), "use leaf1:1, leaf1:2 or leaf1:3"),
        (("drop", "node1:1", "--rate", "0.1"), "such as 0.1%"),
        (("link-down", "node1:1", "--rate", "1%"), "link-down has no option 'rate'"),
        (("qp-error", "node1", "--qp", "0x999"), "no process on node1 has QP 0x999"),
    ]:
        result = fabric.ibemu("fault", "add", *words, check=False)
        assert (result.status, result.stdout) == (1, "")
        assert advice in result.stderr
    assert "unknown fault 'x'" in fabric.ibemu("fault", "remove", "x", check=False).stderr
    assert fabric.ibemu("fault", "list").stdout == "No faults.\n"
    assert fabric.ports()["node1:1"]["state"] == "Active"


def test_scenario(host):
    fabric = host.up(
        "fat-tree:2,2,1", "--faults", shutil.copy(EXAMPLES / "fault-tests/bad-day.yaml", host.home)
    )
    wait_for_state(fabric, "spine1:1", "Down")
    assert fabric.faults()["blip"]["state"] == "waiting"

    assert_intact(fabric.run_pair("ibv_rc_pingpong", "-c", packets=4000))

    assert all(fault["fired"] > 0 for fault in fabric.faults().values())
    assert re.search(
        r"^blip +link-down +node1:1 +ended +1 ", fabric.ibemu("fault", "list").stdout, re.MULTILINE
    )


def test_a_wrong_scenario_starts_nothing(host):
    host.write("s.yaml", "version: 1\nfaults:\n  - {kind: drop, target: node9:1}\n")
    result = host.run("ibemu", "run", "--faults", "s.yaml", "--", "echo", "ran", check=False)
    assert (result.status, result.stdout) == (1, "")
    assert result.stderr.startswith("ibemu: s.yaml:3: unknown switch or node 'node9'")


def test_the_pytest_example(host):
    example = shutil.copy(EXAMPLES / "fault-tests/test_outage.py", host.home)
    result = host.run(
        "ibemu", "run", "--topology", "star:2", "--", "python3", "-m", "pytest", example
    )
    assert "2 passed" in result.stdout

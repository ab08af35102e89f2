"""Whom `ibemu view` serves, and the commands behind its page."""

import errno
import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from harness import LOOPBACK, TIMEOUT, Fabric, free_port, is_alive, wait_for
from page import Viewer

CUT = json.dumps({"kind": "link-down", "target": "node1"})


@pytest.fixture
def viewer(fabric):
    return Viewer(fabric)


def test_listens_only_on_loopback_until_interrupted(fabric):
    port = free_port()
    viewer = Viewer(fabric, "--port", port)
    assert re.fullmatch(rf"http://127\.0\.0\.1:{port}/[0-9a-f]{{32}}/", viewer.url)
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listeners = [row[1] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"]
    assert listeners == [f"0100007F:{port:04X}"]

    second = fabric.ibemu("view", "--port", port, check=False)
    assert (second.status, second.stdout) == (1, "")
    assert f"cannot listen on port {port}: Address already in use" in second.stderr
    os.kill(viewer.process.pid, signal.SIGINT)
    viewer.process.wait()


def test_needs_a_fabric_and_a_valid_port(host):
    assert "is not running" in host.run("ibemu", "view", check=False).stderr
    assert host.run("ibemu", "view", "--port", 65536, check=False).status == 2


def test_needs_its_own_token(fabric, viewer):
    own = viewer.address.path
    for prefix in ("/", own[:-2] + "/", own[:-1] + "0/", own.upper(), Viewer(fabric).address.path):
        for file, body in (("", None), ("main.js", None), ("api/fault_add", CUT)):
            response, text = viewer.request(prefix + file, body)
            assert (response.status, "token" in text) == (403, True)
            assert own[1:-1] not in text
    assert fabric.faults() == {}
    assert viewer.request(own + "api/fault_add", CUT)[0].status == 200
    assert list(fabric.faults()) == ["link-down-1"]


def test_refuses_other_origins_and_hosts_even_with_the_token(fabric, viewer):
    port = viewer.address.port
    origins = [
        "null",
        "",
        "http://other.test",
        f"http://{LOOPBACK}:1",
        f"https://{LOOPBACK}:{port}",
    ]
    hosts = ["", f"other.test:{port}", f"127.0.0.1.other.test:{port}", "localhost:1@other.test"]
    rebound = {"Host": f"other.test:{port}", "Origin": f"http://other.test:{port}"}
    for headers in (*({"Origin": o} for o in origins), *({"Host": h} for h in hosts), rebound):
        for file, body in (("", None), ("api/fault_add", CUT)):
            response, _ = viewer.request(viewer.address.path + file, body, headers)
            assert response.status == 403, headers
            assert response.getheader("Access-Control-Allow-Origin") is None
    assert fabric.faults() == {}

    tunnelled = {"Host": "localhost:8080", "Origin": "http://localhost:8080"}
    assert viewer.request(viewer.address.path + "api/status", "{}", tunnelled)[0].status == 200


def test_the_page_may_load_nothing_from_elsewhere(viewer):
    response, text = viewer.request(viewer.address.path + "?from=bookmark")
    assert "<title>" in text
    policy = dict(
        rule.split(maxsplit=1) for rule in response.getheader("Content-Security-Policy").split(";")
    )
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}


def test_serves_only_the_page_and_its_commands(viewer):
    for file, body, status in [
        ("../../etc/passwd", None, 404),
        ("api/down", "{}", 404),
        ("api/fault_add", None, 405),
        ("main.js", "{}", 405),
        ("api/status", "[", 400),
        ("api/status", "[]", 400),
        ("api/status", " " * 5000, 413),
    ]:
        assert viewer.request(viewer.address.path + file, body)[0].status == status, file
    assert viewer.call("status", command="down")["fabric"]["name"] == "default"


def test_a_silent_or_garbled_client_holds_nobody_up(viewer):
    address = (LOOPBACK, viewer.address.port)
    with (
        socket.create_connection(address) as silent,
        socket.create_connection(address, TIMEOUT) as garbled,
    ):
        silent.sendall(b"GET / HT")
        garbled.sendall(b"\x16\x03\x01 hello\r\n\r\n")
        assert garbled.recv(12) == b"HTTP/1.1 400"
        assert viewer.call("status")["ok"]


def test_keeps_no_fabric_alive(host):
    user = host.start("ibemu", "run", "--", "sh", "-c", "echo ready; exec sleep infinity")
    user.wait_for_output("ready")
    viewer = Viewer(Fabric(host))
    daemon = viewer.call("status")["fabric"]["pid"]
    os.kill(user.pid, signal.SIGTERM)
    wait_for(lambda: not is_alive(daemon), "the fabric to end")
    assert viewer.call("status")["errno"] == errno.ENODEV


def test_forwarding_table_is_what_ibroute_reads(fabric, viewer):
    text = fabric.run("node1", "ibroute", fabric.ports()["leaf2:1"]["lid"]).stdout
    read = [(int(lid, 16), int(port)) for lid, port in re.findall(r"^0x(\w+) (\d+)", text, re.M)]
    entries = viewer.call("forwarding_table", switch="leaf2")["entries"]
    assert [(entry["lid"], entry["port"]) for entry in entries] == read
    assert len(read) == 6


def test_adaptive_routing_shows_its_choices(host):
    topology = "version: 1\nbase: fat-tree:2,2,1\nrouting: {adaptive: true}\n"
    viewer = Viewer(host.up(host.write("adaptive.yaml", topology)))
    route = viewer.call("route", **{"from": "node1", "to": "node2", "sl": 3})
    assert (route["adaptive"], [hop["vl"] for hop in route["hops"]]) == (True, [3] * 4)
    entries = viewer.call("forwarding_table", switch="leaf1")["entries"]
    assert [entry["choices"] for entry in entries if entry["lid"] == route["dlid"]] == [[2, 3]]


def test_timeline_has_faults_and_the_sweeps_that_they_cause(fabric, viewer):
    def events():
        return viewer.call("timeline")["events"]

    first = events()[0]
    assert (first["outcome"], first["switches"], first["adapters"]) == ("configured", 4, 2)
    assert first["rerouted_switches"] == 4
    fabric.add_fault("power-off", "spine1", "--name", "outage")
    wait_for(lambda: events()[-1].get("switches") == 3, "a sweep without the spine")
    fabric.ibemu("fault", "remove", "outage")
    wait_for(lambda: events()[-1].get("switches") == 4, "a sweep with it")
    turns = [(e["name"], e["target"], e["in_force"]) for e in events() if e["kind"] == "fault"]
    assert turns == [("outage", "spine1", True), ("outage", "spine1", False)]

    fabric.add_fault("flap", "leaf1:2", "--up", "1ms", "--down", "1ms")
    wait_for(lambda: events()[0]["id"] > 1, "the oldest to be forgotten")
    assert len(events()) == 200


def test_commands_refuse_bad_arguments(viewer):
    for command, arguments, cause in [
        ("forwarding_table", {"switch": "node1"}, "node1 is not a switch"),
        ("forwarding_table", {}, 'needs "switch"'),
        ("credits", {"device": "leaf9"}, "unknown switch or node 'leaf9'"),
        ("queue_pairs", {"limit": -1}, 'needs "limit", as a whole number'),
        ("route", {"from": "node1", "to": "node2", "sl": 16}, "at most 15"),
    ]:
        reply = viewer.call(command, **arguments)
        assert (reply["errno"], cause in reply["error"]) == (errno.EINVAL, True), reply

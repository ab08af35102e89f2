"""Tests a program under faults, with pytest. Run it as:

ibemu run --topology star:2 -- pytest test_outage.py
"""

import json
import os
import socket
import subprocess

import pytest


@pytest.fixture
def ibemu():
    """Sends a command to the fabric. Each test's faults are lifted after it."""
    with socket.socket(socket.AF_UNIX) as daemon, daemon.makefile() as replies:
        daemon.connect(os.environ["IBEMU_FABRIC"] + "/ibemu.sock")

        def call(command, **arguments):
            daemon.sendall(
                json.dumps({"version": 1, "command": command, **arguments}).encode() + b"\n"
            )
            reply = json.loads(replies.readline())
            assert reply["ok"], reply["error"]
            return reply

        yield call
        call("fault_clear")


def ping_pong():
    """Stands in for your own program. Returns the client's result."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        program = ["ibv_rc_pingpong", "--iters=100", f"--port={probe.getsockname()[1]}"]
    with subprocess.Popen(["ibemu", "run", "--node", "node1", "--", *program]) as server:
        client = ["ibemu", "run", "--node", "node2", "--", *program, "127.0.0.1"]
        while True:
            result = subprocess.run(client, capture_output=True, text=True, timeout=60)
            if "Couldn't connect" not in result.stderr or server.poll() is not None:
                server.terminate()
                return result


def test_a_lost_packet_is_sent_again(ibemu):
    ibemu("fault_add", kind="drop", target="node2:1", options={"nth": 10, "opcode": "send"})

    assert ping_pong().returncode == 0

    assert ibemu("fault_list")["faults"][0]["fired"] == 1


def test_a_cut_cable_is_an_error(ibemu):
    ibemu("fault_add", kind="link-down", target="node2:1", options={"after-packets": 1})

    assert ping_pong().returncode != 0

    failures = ibemu("why")["failures"]
    assert any(failure["status"] == 12 and "is down" in failure["cause"] for failure in failures)

"""The control socket, as a client in any language sees it."""

import errno
import json
import socket

import pytest

from harness import TIMEOUT, wait_for


class Client:
    def __init__(self, fabric):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT)
        self.socket.connect(str(fabric.socket_path))
        self.lines = self.socket.makefile("rb")

    def send(self, data):
        self.socket.sendall(data)
        return self.receive()

    def receive(self):
        return json.loads(self.lines.readline())

    def call(self, command, **arguments):
        return self.send(request(command, **arguments))

    def close(self):
        self.lines.close()
        self.socket.close()


def request(command, **arguments):
    return json.dumps({"version": 1, "command": command, **arguments}).encode() + b"\n"


@pytest.fixture
def client(fabric):
    client = Client(fabric)
    yield client
    client.close()


def test_status_is_what_the_command_line_prints(fabric, client):
    assert client.call("status") == {"ok": True, **fabric.status()}


def test_answers_in_order_after_the_client_has_finished_sending(client):
    last_without_newline = request("join", node="node2").strip()
    client.socket.sendall(request("join").replace(b"\n", b"\r\n\r\n") + last_without_newline)
    client.socket.shutdown(socket.SHUT_WR)
    assert [json.loads(line)["node"] for line in client.lines] == ["node1", "node2"]


@pytest.mark.parametrize(
    ("line", "number", "cause"),
    [
        (b"status\n", errno.EBADMSG, "JSON object"),
        (b"\xff\x00\n", errno.EBADMSG, "JSON object"),
        (b"[" * 30000 + b"]" * 30000 + b"\n", errno.EBADMSG, "JSON object"),
        (b'{"command": "status"}\n', errno.EINVAL, '"version"'),
        (b'{"version": 2, "command": "status"}\n', errno.EPROTONOSUPPORT, "version 1"),
        (request("statsu"), errno.ENOSYS, "did you mean 'status'"),
        (request("join", node=2), errno.EINVAL, '"node", as a string'),
        (request("sysfs", node="../.."), errno.EINVAL, "unknown node"),
        (request("open", file="../null"), errno.ENOENT, "no device file"),
        (request("claim_qpn_block"), errno.ENOTCONN, "attach"),
        (request("attach", adapter="ibemu0", layout=0), errno.EPROTONOSUPPORT, "another release"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refuses_a_bad_request_and_carries_on(client, line, number, cause):
    reply = client.send(line)
    assert (reply["ok"], reply["errno"]) == (False, number)
    assert cause in reply["error"]
    assert client.call("join")["ok"]


def test_cuts_off_a_request_without_end(fabric, client):
    assert client.send(b" " * 70000)["errno"] == errno.EMSGSIZE
    assert fabric.status()["nodes"]


def test_a_client_that_never_reads_holds_up_nobody_and_is_cut_off(fabric, client):
    client.socket.sendall(request("status") * 500)
    assert fabric.status()["nodes"]
    with pytest.raises(ConnectionError):
        client.socket.sendall(request("status") * 100_000)
    assert fabric.status()["nodes"]


def test_turns_clients_away_when_out_of_descriptors(host, fabric):
    host.run("prlimit", "--pid", fabric.daemon_pid, "--nofile=32:32")
    path = str(fabric.socket_path)
    sockets = [socket.socket(socket.AF_UNIX) for _ in range(40)]
    for each in sockets:
        each.connect(path)
    assert "run out of descriptors" in host.run("ibemu", "status", check=False).stderr

    for each in sockets:
        each.close()
    wait_for(lambda: host.run("ibemu", "status", check=False).status == 0, "room for a client")

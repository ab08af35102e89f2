"""The control socket, as a client in any language sees it."""

import errno
import json
import socket

import pytest

from control import Client, request


@pytest.fixture
def client(fabric):
    client = Client(fabric.socket_path)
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
        (b'{"a":' * 9000 + b"0" + b"}" * 9000 + b"\n", errno.EBADMSG, "JSON object"),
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

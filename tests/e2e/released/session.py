"""Puts questions to a build of ibemu, and keeps the answers."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import stat
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from compiler import compile_c
from control import Client, request
from harness import TIMEOUT, Fabric, Host, Json, Word, give_to_user, log_in, wait_for
from released.recording import Recording, mask


class Session:
    """One run of a scenario."""

    def __init__(self, host: Host, cleanup: contextlib.ExitStack) -> None:
        self.host = host
        self.cleanup = cleanup
        self.recording: Recording = {}
        # A scenario adds the fields that chance decides in its own circumstances.
        self.varying: set[str] = set()

    def keep(self, question: str, answer: Any, varying: Collection[str] = ()) -> None:
        number = len(self.recording) + 1
        self.recording[f"{number}. {mask(question)}"] = mask(answer, {*self.varying, *varying})

    def ibemu(self, *words: Word, edit: Callable[[Json], Json] = dict) -> None:
        """Keeps the exit status, and the JSON that the command prints or else its complaint."""
        result = self.host.run("ibemu", *words, check=False)
        answer: Json = {"exit_status": result.status}
        if result.stdout:
            answer["json"] = edit(json.loads(result.stdout))
        else:
            answer["stderr"] = result.stderr
        self.keep(" ".join(result.command), answer)

    def keep_file(self, question: str, path: Path | str) -> None:
        self.keep(question, json.loads((self.host.home / path).read_text()))

    def connect(self, fabric: Fabric) -> Connection:
        connection = Connection(self, self.host.runtime / fabric.name / "ibemu.sock")
        self.cleanup.callback(connection.close)
        return connection


def record(scenario: Callable[[Session], None], installation: Path) -> Recording:
    with log_in(installation) as host, contextlib.ExitStack() as cleanup:
        # Each scenario decides for itself whether the bypass is on.
        host.env.pop("IBEMU_NO_CUT_THROUGH", None)
        session = Session(host, cleanup)
        scenario(session)
    return session.recording


class Connection(Client):
    """A control connection. call() only acts or looks, and the methods here keep the reply."""

    def __init__(self, session: Session, path: Path) -> None:
        super().__init__(path)
        self.session = session

    def ask(self, command: str, /, **arguments: object) -> Json:
        reply = self.call(command, **arguments)
        self.session.keep(_question(command, arguments), _with_named_columns(reply))
        return reply

    def ask_line(self, line: bytes) -> None:
        self.session.keep(f"the line {line[:60]!r}", self.send(line + b"\n"))

    def ask_for_socket(self, command: str, **arguments: object) -> socket.socket:
        """Also keeps the type of the one socket that comes with the reply."""
        reply, (descriptor,) = self.fetch(command, **arguments)
        assert stat.S_ISSOCK(os.fstat(descriptor).st_mode)
        received = self.session.cleanup.enter_context(socket.socket(fileno=descriptor))
        received.settimeout(TIMEOUT)
        self.session.keep(_question(command, arguments), {**reply, "<socket>": received.type.name})
        return received

    def attach(self, **arguments: object) -> Json:
        """Finds the build's `layout`, which like the descriptors is private to each release."""
        for layout in range(1, 100):
            self.socket.sendall(request("attach", layout=layout, **arguments))
            line, descriptors, _, _ = socket.recv_fds(self.socket, 4096, 32)
            for descriptor in descriptors:
                self.session.cleanup.callback(os.close, descriptor)
            if b"another release" not in line:
                break
        return {**json.loads(line), "<has descriptors>": bool(descriptors)}

    def ask_to_attach(self, **arguments: object) -> None:
        self.session.keep(_question("attach", arguments), self.attach(**arguments))

    def wait_until(self, command: str, condition: Callable[[Json], object]) -> None:
        wait_for(lambda: condition(self.call(command)), f"a change in the reply to {command}")

    def wait_for_failures(self, count: int) -> None:
        self.wait_until("why", lambda why: len(why["failures"]) >= count)


def _question(command: str, arguments: Json) -> str:
    return f"{command} {json.dumps(arguments)}" if arguments else command


def _with_named_columns(reply: Json) -> Json:
    """Turns the rows of `ports` into objects, so that their cells are fields like any other."""
    if "columns" not in reply:
        return reply
    rows = [dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"]]
    return {**reply, "rows": rows}


class Driver:
    """A process of driver.c. Calling it gives an order, and returns the answer."""

    def __init__(self, session: Session, fabric: Fabric, node: str, *options: Word) -> None:
        host = session.host
        if not (host.home / "driver").exists():
            compile_c(host, "driver", Path(__file__).with_name("driver.c"), "-libverbs", "-lrdmacm")
        pipe = host.home / f"orders-{len([*host.home.glob('orders-*')])}"
        os.mkfifo(pipe)
        give_to_user(pipe)
        self._orders = os.open(pipe, os.O_RDWR)
        session.cleanup.callback(os.close, self._orders)
        on_node = ("ibemu", "run", "--fabric", fabric.name, "--node", node)
        self.process = host.start(*on_node, *options, "--", "./driver", pipe.name)
        self.lid = self("lid")

    def __call__(self, *order: Word) -> int:
        answered = self.process.stdout.count("\n")
        os.write(self._orders, " ".join(map(str, order)).encode() + b"\n")
        self.process.wait_until(lambda: self.process.stdout.count("\n") > answered, str(order))
        return int(self.process.stdout.split()[-1])

    def do(self, *order: Word) -> None:
        """Gives an order that must succeed."""
        assert self(*order) == 0, order

    def exit(self) -> int:
        """Returns the exit status of `ibemu run`."""
        os.write(self._orders, b"exit\n")
        return self.process.wait(check=False).status


def connect_qps(a: Driver, b: Driver, kind: str = "rc", timeout: int = 0) -> tuple[int, int]:
    """Returns the numbers of a new QP at each end, both in RTS."""
    qp_a, qp_b = a(kind), b(kind)
    a.do("connect", qp_a, b.lid, qp_b, timeout)
    b.do("connect", qp_b, a.lid, qp_a, timeout)
    return qp_a, qp_b


def messages(stream: socket.socket) -> Iterator[Json]:
    """Yields what a `watch` descriptor gets."""
    while message := stream.recv(1 << 16):
        yield json.loads(message)

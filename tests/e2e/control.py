"""A client of the control socket, as one would write it in any language."""

from __future__ import annotations

import json
import socket
from pathlib import Path

from harness import TIMEOUT, Json


def request(command: str, **arguments: object) -> bytes:
    return json.dumps({"version": 1, "command": command, **arguments}).encode() + b"\n"


class Client:
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(TIMEOUT)
        self.lines = self.socket.makefile("rb")

    def send(self, data: bytes) -> Json:
        self.socket.sendall(data)
        return self.receive()

    def receive(self) -> Json:
        return dict(json.loads(self.lines.readline()))

    def call(self, command: str, **arguments: object) -> Json:
        return self.send(request(command, **arguments))

    def fetch(self, command: str, **arguments: object) -> tuple[Json, list[int]]:
        """For a short reply that may carry descriptors, which are the caller's to close."""
        self.socket.sendall(request(command, **arguments))
        line, descriptors, _, _ = socket.recv_fds(self.socket, 4096, 8)
        return json.loads(line), descriptors

    def close(self) -> None:
        self.lines.close()
        self.socket.close()

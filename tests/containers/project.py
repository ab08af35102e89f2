"""A Compose project, run as a user would on the real engine."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

CONTAINERS = Path(__file__).parents[2] / "containers"
IMAGE = "ibemu-test"
COMPOSE = shlex.split(os.environ.get("COMPOSE", "docker compose"))
TIMEOUT = 300

Result = subprocess.CompletedProcess[str]


def run(*command: str | Path, check: bool = True) -> Result:
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=TIMEOUT, stdin=subprocess.DEVNULL
    )
    assert result.returncode == 0 or not check, f"{command}\n{result.stdout}{result.stderr}"
    return result


def wait_for(condition: Callable[[], object], what: str) -> None:
    limit = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < limit, f"gave up waiting for {what}"
        time.sleep(0.1)


def generate(folder: Path, *options: str) -> str:
    """What the image's own `ibemu compose` prints in that folder."""
    mount = ("--volume", f"{folder}:/work:ro", "--workdir", "/work")
    return run(
        "docker", "run", "--rm", "--network=none", *mount, IMAGE, "ibemu", "compose", *options
    ).stdout


class Project:
    def __init__(self, files: list[Path], daemon: str) -> None:
        self.daemon = daemon
        self._command = [
            *COMPOSE,
            "--project-name",
            f"ibemu-test-{uuid.uuid4().hex[:8]}",
            *(f"--file={file}" for file in files),
        ]
        self._started: list[subprocess.Popen[str]] = []

    def compose(self, *words: str, check: bool = True) -> Result:
        return run(*self._command, *words, check=check)

    def container(self, service: str) -> str:
        return self.compose("ps", "--all", "--quiet", service).stdout.strip()

    def inspect(self, service: str) -> Any:
        return json.loads(run("docker", "inspect", self.container(service)).stdout)[0]

    def exec(self, service: str, line: str, check: bool = True) -> Result:
        return self.compose("exec", "-T", service, *shlex.split(line), check=check)

    def start(self, service: str, line: str) -> subprocess.Popen[str]:
        command = [*self._command, "exec", "-T", service, *shlex.split(line)]
        self._started.append(
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        return self._started[-1]

    def start_pair(self, line: str) -> tuple[subprocess.Popen[str], subprocess.Popen[str]]:
        """A server on node1, and its client on node2. Both take TCP port 18515 by default."""
        server = self.start("node1", line)
        listens = f"grep -q ':{18515:04X} [0:]* 0A' /proc/net/tcp /proc/net/tcp6"
        wait_for(lambda: self.exec("node1", listens, check=False).returncode == 0, "the server")
        return server, self.start("node2", f"{line} node1")

    def status(self) -> Any:
        return json.loads(self.exec(self.daemon, "ibemu status --json").stdout)

    def received(self, node: str) -> int:
        """Data packets that have reached it over its cable."""
        adapter = next(each for each in self.status()["nodes"] if each["name"] == node)["adapters"][
            0
        ]
        return int(adapter["ports"][0]["counters"]["rcv_data_packets"])

    def wait_for_traffic(self, node: str, packets: int = 10_000) -> None:
        goal = self.received(node) + packets
        wait_for(lambda: self.received(node) >= goal, f"traffic to {node}")

    def close(self) -> None:
        self.compose("down", "--volumes", "--timeout=1")
        for process in self._started:
            process.kill()
            process.communicate()


@contextlib.contextmanager
def project(folder: Path, text: str, *overrides: Path, daemon: str = "fabric") -> Iterator[Project]:
    (folder / "compose.yaml").write_text(text)
    with contextlib.closing(Project([folder / "compose.yaml", *overrides], daemon)) as opened:
        yield opened


def finish(process: subprocess.Popen[str], status: int = 0) -> str:
    output = process.communicate(timeout=TIMEOUT)[0]
    assert process.returncode == status, output
    return output

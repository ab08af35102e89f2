"""Measures stock perftest through ibemu beside loopback TCP, in turns, and prints the ratios.

Also times `ibemu run -- true`, and the CPU that an idle fabric uses.
"""

import argparse
import json
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness import LOOPBACK, Fabric, Host, free_port, install, is_listening, log_in
from sites import join_two_sites

LATENCY_BYTES = 8
BANDWIDTH_BYTES = 65536
SECONDS = 2


def perftest_row(fabric: Fabric, *command: str | int) -> list[float]:
    _, client = fabric.run_pair(*command, "-F")
    (row,) = re.findall(r"^ *\d+ +\d+ +\d+\.\d+ .*", client.stdout, re.MULTILINE)
    return [float(cell) for cell in row.split()]


def send_latency_us(fabric: Fabric) -> float:
    """The mean, since that is all that qperf reports."""
    return perftest_row(fabric, "ib_send_lat", "-s", LATENCY_BYTES, "-n", 50_000)[5]


def write_bandwidth_gb(fabric: Fabric) -> float:
    command = ("ib_write_bw", "--report_gbits", "--noPeak", "-s", BANDWIDTH_BYTES, "-n", 20_000)
    return perftest_row(fabric, *command)[3] / 8


def qperf(host: Host, test: str, size: int) -> float:
    """In nanoseconds, or bytes a second."""
    port = free_port()
    server = host.start("qperf", "--listen_port", port)
    server.wait_until(lambda: is_listening(port), "it listened")
    options = ("--listen_port", port, "--time", SECONDS, "--msg_size", size, "--unify_units")
    output = host.run("qperf", LOOPBACK, *options, test, "quit").stdout
    (value,) = re.findall(r"= +([\d.]+)", output)
    return float(value)


def start_up_ms(host: Host) -> float:
    """With no fabric running, so that each run starts one and ends it."""
    runs = 20
    loop = f"for i in $(seq {runs}); do ibemu run --fabric start-up -- true || exit; done"
    start = time.perf_counter()
    host.run("sh", "-c", loop)
    return (time.perf_counter() - start) * 1000 / runs


def idle_percent(fabric: Fabric) -> float:
    """Of one core, for the daemon and a program that waits for its peer with a QP open."""
    port = free_port()
    waiter = fabric.start("node1", "ibv_rc_pingpong", "-p", port)
    waiter.wait_until(lambda: is_listening(port), "it listened")
    pids = [fabric.daemon_pid, *(process["pid"] for process in fabric.processes("node1"))]

    def cpu_seconds() -> float:
        threads = (path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    before = cpu_seconds()
    time.sleep(SECONDS)
    used = cpu_seconds() - before
    fabric.run("node2", "ibv_rc_pingpong", "-p", port, LOOPBACK)
    return 100 * used / SECONDS


@dataclass(frozen=True)
class Case:
    name: str
    unit: str
    ibemu: Callable[[], float]
    tcp: Callable[[], float] | None = None


def cases(host: Host, fabric: Fabric) -> list[Case]:
    return [
        Case(
            "ib_send_lat, 8 B",
            "us",
            lambda: send_latency_us(fabric),
            lambda: qperf(host, "tcp_lat", LATENCY_BYTES) / 1e3,
        ),
        Case(
            "ib_write_bw, 64 KiB",
            "GB/s",
            lambda: write_bandwidth_gb(fabric),
            lambda: qperf(host, "tcp_bw", BANDWIDTH_BYTES) / 1e9,
        ),
        Case("ibemu run -- true", "ms", lambda: start_up_ms(host)),
        Case("idle fabric", "% of a core", lambda: idle_percent(fabric)),
    ]


def trunk_cases(installation: Path) -> Iterator[Case]:
    """Two daemons, and so four busy processes. Each fabric ends before the next starts."""
    media = [
        ("shared-memory", 0),
        ("udp", 1500),
        ("udp", 9000),
        ("udp-sockets", 1500),
        ("udp-sockets", 9000),
        ("memif", 8000),
        ("af_packet", 8000),
    ]
    for medium, mtu in media:
        with log_in(installation) as host:
            latency, bandwidth = cases(host, join_two_sites(host, medium, mtu))[:2]
            for case in (bandwidth, latency):
                yield replace(case, name=f"{case.name}, {medium} {mtu or ''}".rstrip())


def measure(case: Case, rounds: int) -> dict[str, float]:
    """Medians. A ratio is taken within each round, so that a slow spell slows both sides."""
    if case.tcp is None:
        return {"ibemu": statistics.median(case.ibemu() for _ in range(rounds))}
    pairs = [(case.ibemu(), case.tcp()) for _ in range(rounds)]
    ratios = [ours / tcp for ours, tcp in pairs]
    return {
        "ibemu": statistics.median(ours for ours, _ in pairs),
        "tcp": statistics.median(tcp for _, tcp in pairs),
        "ratio": statistics.median(ratios),
        "lowest_ratio": min(ratios),
        "highest_ratio": max(ratios),
    }


def row(case: Case, figures: dict[str, float]) -> str:
    text = f"{case.name:40}{figures['ibemu']:8.2f} {case.unit:12}"
    if case.tcp is None:
        return text.rstrip()
    spread = f"({figures['lowest_ratio']:.2f} to {figures['highest_ratio']:.2f})"
    return f"{text}TCP {figures['tcp']:6.2f} {case.unit:6}{figures['ratio']:.2f}x {spread}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--topology", default="star:2", help="it needs a node1 and a node2")
    parser.add_argument("--trunks", action="store_true", help="measure each kind of trunk instead")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    arguments = parser.parse_args()

    results: dict[str, dict[str, object]] = {}
    with install() as installation, log_in(installation) as host:
        chosen = (
            trunk_cases(installation)
            if arguments.trunks
            else cases(host, host.up(arguments.topology))
        )
        for case in chosen:
            figures = measure(case, arguments.rounds)
            results[case.name] = {"unit": case.unit, **figures}
            print(row(case, figures), flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()

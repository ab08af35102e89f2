"""What becomes of the topology and scenario files of the release, its tests and its docs."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import Json
from released.session import Connection, Session

HERE = Path(__file__).parent


def topology(path: Path, session: Session) -> None:
    control = session.connect(session.host.up(shutil.copy(path, session.host.home)))
    wiring, status, ports = (control.call(command) for command in ("wiring", "status", "ports"))
    nodes = [node["name"] for node in status["nodes"]]
    switches = [switch["name"] for switch in status["switches"]]
    rows = [dict(zip(ports["columns"], row, strict=True)) for row in ports["rows"]]

    tables = {
        "devices": lines(wiring["devices"], "name", "kind", "guid", "node", "site", "description"),
        "cables": [" ".join(ends) for ends in wiring["cables"]],
        "ports": lines(rows, "name", "state", "lid", "lmc", "width", "speed"),
        "forwarding tables": [forwarding_table(control, switch) for switch in switches],
        "buffers": buffers(control, [*nodes[:8], *switches[:8]]),
        "P_Keys": [partitions(session, control, node) for node in nodes[:8]],
        "warnings": status["warnings"],
    }
    for name, table in tables.items():
        session.keep(name, table if len(str(table)) < 8000 else digest(table))
    ends = {"from": nodes[0], "to": nodes[-1]}
    routes = [control.call("route", **ends, sl=sl)["hops"] for sl in range(16)]
    session.keep("the VL of each SL", [hops[-1]["vl"] if hops else None for hops in routes])
    control.ask_to_attach(adapter="ibemu0")


def lines(items: list[Json], *fields: str) -> list[str]:
    return [" ".join(str(item[field]) for field in fields) for item in items]


def digest(table: list[str]) -> str:
    return f"{len(table)} lines with SHA-256 {hashlib.sha256(str(table).encode()).hexdigest()}"


def forwarding_table(control: Connection, switch: str) -> str:
    entries = control.call("forwarding_table", switch=switch)["entries"]
    return f"{switch}: " + ", ".join(lines(entries, "lid", "port", "choices"))


def buffers(control: Connection, devices: list[str]) -> list[str]:
    """Returns the size of each VL's buffer, for each port."""
    sizes: dict[str, list[int]] = {}
    for device in devices:
        for lane in control.call("credits", device=device)["lanes"]:
            sizes.setdefault(lane["port"], []).append(lane["full_credit"])
    return [f"{port} {blocks}" for port, blocks in sizes.items()]


def partitions(session: Session, control: Connection, node: str) -> str:
    root = session.host.runtime / "default" / control.call("sysfs", node=node)["directory"]
    files = sorted(root.glob("sys/class/infiniband/*/ports/*/pkeys/*"))
    assert files
    keys = [key for file in files if int(key := file.read_text().strip(), 16)]
    return f"{node}: {' '.join(keys)}"


def scenario(path: Path, session: Session) -> None:
    wiring = "star:2" if "sw1" in path.read_text() else "fat-tree:2,2,1"
    fabric = session.host.up(wiring, "--faults", shutil.copy(path, session.host.home))
    # The scenario's clock is running.
    session.varying |= {"state", "fired"}
    session.connect(fabric).ask("fault_list")


FILES: dict[str, Callable[[Session], None]] = {
    f"{folder}/{path.name}": partial(load, path)
    for folder, load in (("topologies", topology), ("faults", scenario))
    for path in sorted((HERE / folder).iterdir())
}

"""What goes in as a file comes back from stock ibnetdiscover."""

import re
from pathlib import Path

import pytest

from harness import SAMPLES

FIXTURES = Path(__file__).parents[1] / "topology/files"
FILES = sorted(path for path in (*FIXTURES.iterdir(), *SAMPLES) if path.suffix in (".topo", ".net"))

DEVICE = re.compile(r'(Switch|Ca|Hca|Rt)\s+(\d+) "([^"]+)"(?:\s*# "(.*)"|\s*# (.*) lid)?')
PORT = re.compile(r'\[(\d+)\](?:\[ext \d+\])?(?:\((\w+)\))?\s*"([^"]+)"(?:\[(\d+)\])?')
RATE = re.compile(r" (\d+)x(\w+)$")


def read(text, by_description):
    """A dump's devices, its ports with their GUIDs and peers, and each port's width and speed."""
    devices, ports, rates = {}, set(), {}
    for line in text.splitlines():
        if match := DEVICE.match(line):
            kind, count, device, quoted, bare = match.groups()
            devices[device] = (kind.replace("Hca", "Ca"), count, quoted or bare or device)
        elif match := PORT.match(line):
            number, guid, peer, peer_number = match.groups()
            ports.add((device, number, guid, peer, peer_number))
            if rate := RATE.search(line):
                rates[device, number] = (int(rate[1]), rate[2])
    if by_description:
        ports = {(devices[a][2], number, devices[b][2]) for a, number, _, b, _ in ports}
        return sorted(devices.values()), ports, {}
    # The narrower end wins.
    links = {(a, i): min(rates[a, i], rates[b, j]) for a, i, _, b, j in ports if (a, i) in rates}
    return devices, ports, links


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_file_comes_back_from_ibnetdiscover(host, path):
    original = path.read_text()
    topology = host.write("topology", original)
    dump = host.run("ibemu", "run", "--topology", topology, "--", "ibnetdiscover").stdout
    # A net file has no GUIDs to compare.
    devices, ports, links = read(original, by_description=path.suffix == ".net")
    assert ports
    assert read(dump, by_description=path.suffix == ".net") == (devices, ports, links)


def test_our_own_dump_loads_again_with_its_names(host):
    run = ("ibemu", "run", "--topology")
    dump = host.run(*run, "fat-tree:3,2,2", "--", "ibnetdiscover").stdout
    again = host.run(
        *run, host.write("dump", dump), "--node", "node1", "--", "ibnetdiscover"
    ).stdout
    assert read(again, by_description=False) == read(dump, by_description=False)


@pytest.mark.parametrize("node", ["alder", "alder mlx5_0", "0x0200000000000a12"])
def test_a_node_of_a_dump_goes_by_name_description_or_guid(host, node):
    topology = host.write("topology", (FIXTURES / "cluster.topo").read_text())
    stat = host.run("ibemu", "run", "--topology", topology, "--node", node, "--", "ibstat").stdout
    assert "Node GUID: 0x0200000000000a10" in stat
    assert re.findall(r"Rate: (\d+)", stat) == ["200", "10"]


@pytest.mark.parametrize("section", ["nodes", "switches"])
def test_a_mistyped_name_under_a_base_is_warned_of(host, section):
    topology = host.write("t.yaml", f"version: 1\nbase: star:2\n{section}: [{{name: nod2}}]\n")
    result = host.run("ibemu", "run", "--topology", topology, "true")
    assert result.stderr == "ibemu: warning: nod2 has no cable; is its name mistyped?\n"
